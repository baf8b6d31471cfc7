package feed

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

// compare orders two versions as numbers, as instants, or as text of one width. Other pairs have no order.
func compare(a, b string) (order int, ordered bool) {
	if wholeA, fractionA, ok := decimal(a); ok {
		if wholeB, fractionB, ok := decimal(b); ok {
			return cmp.Or(cmp.Compare(len(wholeA), len(wholeB)), cmp.Compare(wholeA, wholeB), cmp.Compare(fractionA, fractionB)), true
		}
	}
	if instantA, err := rowmap.Time(a); err == nil {
		if instantB, err := rowmap.Time(b); err == nil {
			return instantA.Compare(instantB), true
		}
	}
	return cmp.Compare(a, b), len(a) == len(b)
}

// decimal splits a number of any length at its point, and trims leading and trailing zeros.
func decimal(text string) (whole, fraction string, ok bool) {
	whole, fraction, _ = strings.Cut(text, ".")
	notDigit := func(r rune) bool { return r < '0' || r > '9' }
	if whole == "" || strings.ContainsFunc(whole, notDigit) || strings.ContainsFunc(fraction, notDigit) {
		return "", "", false
	}
	return strings.TrimLeft(whole, "0"), strings.TrimRight(fraction, "0"), true
}

// above reports whether version is known to be later than other. Any version is later than the empty one.
func above(version, other string) bool {
	order, ordered := compare(version, other)
	return version != "" && (other == "" || ordered && order > 0)
}

// Later returns the later of two versions, and the first if they have no order.
func Later(a, b string) string {
	if above(b, a) {
		return b
	}
	return a
}

// position identifies a state of the whole table. The highest version is not enough, since a deletion does not change it, and a client that
// resumed from it after a restart would miss deletions. The digest does change, and is the same in every process.
type position struct {
	// mark is a version up to which every change is included.
	mark string
	// layout is a hash of the parts of the spec that decide which objects the rows give.
	layout uint32
	// digest is the sum of the rows' hashes.
	digest uint64
	// counter is used instead of the other fields if no column is mapped as the version.
	counter int64
}

const (
	digestSeparator = "~"
	layoutDigits    = 8
	digestDigits    = 16
)

func (p position) String() string {
	if p.counter != 0 {
		return strconv.FormatInt(p.counter, 10)
	}
	return fmt.Sprintf("%s%s%0*x%0*x", cmp.Or(p.mark, "0"), digestSeparator, layoutDigits, p.layout, digestDigits, p.digest)
}

// parsePosition fails for a row's own version.
func parsePosition(text string) (position, bool) {
	at := len(text) - layoutDigits - digestDigits
	if at < 0 || !strings.HasSuffix(text[:at], digestSeparator) {
		return position{}, false
	}
	layout, errLayout := strconv.ParseUint(text[at:at+layoutDigits], 16, 32)
	digest, errDigest := strconv.ParseUint(text[at+layoutDigits:], 16, 64)
	parsed := position{mark: strings.TrimSuffix(text[:at], digestSeparator), layout: uint32(layout), digest: digest}
	if parsed.mark == "0" {
		parsed.mark = ""
	}
	return parsed, errLayout == nil && errDigest == nil
}
