package sqltext

// Effect is what a statement's text tells about the rows that it writes.
type Effect int

// The effects.
const (
	// Unknown is that of a call or a WITH, whose count of rows need not be of those that it changes.
	Unknown Effect = iota
	// Inserts adds rows, and changes none.
	Inserts
	// Upserts adds rows, or changes those that they collide with.
	Upserts
	// Modifies updates or deletes the rows that its WHERE selects.
	Modifies
)

func effectOf(code []token) Effect {
	switch first := code[0]; {
	case isAny(first, "UPDATE", "DELETE"):
		return Modifies
	case first.is("REPLACE"):
		return Upserts
	case !first.is("INSERT"):
		return Unknown
	}
	for n, t := range code[1:] {
		if before := code[n]; t.is("UPDATE") && isAny(before, "DO", "KEY") || t.is("REPLACE") && before.is("OR") {
			return Upserts
		}
	}
	return Inserts
}

// filtersOf returns the parameters of the WHERE clause, except those in an OR or an inequality, which do not identify a row.
func filtersOf(code []token) []string {
	for n := 0; n < len(code); n++ {
		if code[n].is("(") {
			n += groupLength(code[n:])
		} else if code[n].is("WHERE") {
			return requiredIn(code[n:])
		}
	}
	return nil
}

func requiredIn(code []token) (names []string) {
	negated := false
	for n := 0; n < len(code); n++ {
		switch t := code[n]; {
		case t.is("("):
			end := n + groupLength(code[n:])
			if !negated {
				names = append(names, requiredIn(code[n+1:end])...)
			}
			n = end
		case isAny(t, "OR", "XOR", "|"):
			return nil
		case t.is("RETURNING"):
			return names
		case t.is("AND"):
			negated = false
		case isAny(t, "NOT", "LIKE", "!", "<", ">"):
			negated = true
		case t.kind == parameter && !negated:
			names = append(names, t.text[1:])
		}
	}
	return names
}

// groupLength returns the place of the parenthesis that closes the first token, or the length of code if none does.
func groupLength(code []token) int {
	depth := 0
	for n, t := range code {
		if t.is("(") {
			depth++
		} else if t.is(")") {
			depth--
		}
		if depth == 0 {
			return n
		}
	}
	return len(code)
}
