package override

import (
	"strings"
	"testing"
)

func imageRule(component, operator, value, path string) string {
	return `imageOverrider: [{component: ` + component + `, operator: ` + operator + `, value: "` + value + `", predicate: {path: ` + path + `}}]`
}

func TestImageComponents(t *testing.T) {
	digest, other := "sha256:"+strings.Repeat("a", 64), "sha256:"+strings.Repeat("b", 64)
	for _, c := range []struct{ image, component, operator, value, want string }{
		{"nginx", "Registry", "replace", "r.example", "r.example/nginx"},
		{"nginx", "Registry", "add", "r.example", "r.example/nginx"},
		{"team/app:1", "Registry", "replace", "r.example", "r.example/team/app:1"},
		{"a.example/app", "Registry", "add", ":5000", "a.example:5000/app"},
		{"host:5000/team/app:1", "Registry", "replace", "r.example/mirror", "r.example/mirror/team/app:1"},
		{"localhost/app", "Registry", "remove", "ignored", "app"},
		{"[2001:db8::1]:5000/app:1", "Registry", "remove", "", "app:1"},
		{"app.v2:1", "Registry", "remove", "", "app.v2:1"},
		{"app:1@" + digest, "Registry", "replace", "r.example", "r.example/app:1@" + digest},

		{"host:5000/team/app:1", "Repository", "add", "-eu", "host:5000/team/app-eu:1"},
		{"team/app:1@" + digest, "Repository", "replace", "web", "web:1@" + digest},

		{"host:5000/app", "Tag", "add", "1", "host:5000/app:1"},
		{"app:1", "Tag", "add", "-eu", "app:1-eu"},
		{"app", "Tag", "add", "-eu", "app"},
		{"app:1@" + digest, "Tag", "add", "-eu", "app:1-eu"},
		{"app@" + digest, "Tag", "add", "-eu", "app@" + digest},
		{"host:5000/app:1", "Tag", "replace", "2", "host:5000/app:2"},
		{"app@" + digest, "Tag", "replace", "2", "app:2"},
		{"app:1@" + digest, "Tag", "replace", other, "app@" + other},
		{"app:1", "Tag", "replace", strings.Repeat("2", 129), "app:1"},
		{"app:1", "Tag", "replace", "", "app:1"},
		{"host:5000/app:1@" + digest, "Tag", "remove", "", "host:5000/app"},
	} {
		assertResult(t, `image: "`+c.image+`"`, imageRule(c.component, c.operator, c.value, "/image"), `image: "`+c.want+`"`)
	}
}

func TestImageErrors(t *testing.T) {
	for rule, want := range map[string]string{
		imageRule("Tag", "remove", "", "/images/3"):            "/images/3: does not exist",
		imageRule("Tag", "remove", "", "/images/2"):            "/images/2: must be a string",
		imageRule("Tag", "remove", "", "/images/1"):            "/images/1: is not an image name: invalid reference format",
		imageRule("Tag", "remove", "", "images"):               "images: must be a JSON pointer, which starts with /",
		imageRule("Repository", "remove", "", "/images/0"):     "/images/0: the image would have no repository",
		imageRule("Registry", "replace", "a b", "/images/0"):   "/images/0: the result is not an image name: invalid reference format",
		`imageOverrider: [{component: Tag, operator: remove}]`: "/spec/containers/0/image: does not exist",
	} {
		assertError(t, aPod+`images: [app, "not an image", 7], spec: {containers: [{}]}`, rule, "imageOverrider[0]: "+want)
	}
}
