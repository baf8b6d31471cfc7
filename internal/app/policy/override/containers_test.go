package override

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

const retagAndAddArg = `imageOverrider: [{component: Tag, operator: add, value: v1}], argsOverrider: [{containerName: a, operator: add, value: [x]}]`

func TestKindsWithContainers(t *testing.T) {
	const (
		before = `spec: {containers: [{name: a, image: a}, {name: b, image: b}]}`
		after  = `spec: {containers: [{name: a, image: "a:v1", args: [x]}, {name: b, image: "b:v1"}]}`
	)
	assertResult(t, aPod+before, retagAndAddArg, aPod+after)
	for kind, want := range map[string]string{
		`apps/v1, kind: Deployment`:        after,
		`apps/v1, kind: ReplicaSet`:        after,
		`apps/v1, kind: DaemonSet`:         after,
		`apps/v1, kind: StatefulSet`:       after,
		`batch/v1, kind: Job`:              after,
		`example.com/v1, kind: Deployment`: before,
	} {
		assertResult(t, `apiVersion: `+kind+`, spec: {template: {`+before+`}}`, retagAndAddArg, `apiVersion: `+kind+`, spec: {template: {`+want+`}}`)
	}
}

func TestSkippedContainersAreNoted(t *testing.T) {
	const inits = `initContainers: [{name: i, image: i}]`
	outcome := assertResult(t, aPod+`spec: {`+inits+`, containers: [{name: a, image: a}]}`,
		retagAndAddArg+`, commandOverrider: [{containerName: i, operator: add, value: [x]}]`,
		aPod+`spec: {`+inits+`, containers: [{name: a, image: "a:v1", args: [x]}]}`)
	assert.Equal(t, []string{
		"imageOverrider[0]: skipped init containers, which only a path reaches: /spec/initContainers",
		"commandOverrider[0]: skipped init containers, which only a path reaches: /spec/initContainers",
		"commandOverrider[0]: changed nothing",
	}, outcome.Notes)

	const (
		cronJob = `apiVersion: batch/v1, kind: CronJob, spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: a, image: a}]}}}}}`
		skipped = ": skipped the containers of a CronJob, which only a path reaches: /spec/jobTemplate/spec/template/spec"
	)
	assert.Equal(t, []string{
		"imageOverrider[0]" + skipped, "imageOverrider[0]: changed nothing",
		"argsOverrider[0]" + skipped, "argsOverrider[0]: changed nothing",
	}, assertResult(t, cronJob, retagAndAddArg, cronJob).Notes)
}

func TestCommandAndArgs(t *testing.T) {
	for _, key := range []string{"command", "args"} {
		pod := func(words string) string { return aPod + `spec: {containers: [{name: a, ` + words + `}]}` }
		for overrider, want := range map[string]string{
			`operator: add, value: [a, c]`:     key + `: [a, ab, a, a, c]`,
			`operator: remove, value: [a, c]`:  key + `: [ab]`,
			`operator: remove, value: [a, ab]`: ``,
		} {
			assertResult(t, pod(key+`: [a, ab, a]`), key+`Overrider: [{containerName: a, `+overrider+`}]`, pod(want))
		}
	}
}

func TestMalformedContainers(t *testing.T) {
	for spec, want := range map[string]string{
		`[]`:                                 "/spec: must be an object",
		`{containers: {}}`:                   "/spec/containers: must be a list",
		`{containers: [a]}`:                  "/spec/containers/0: must be an object",
		`{containers: [{name: a, args: b}]}`: "/spec/containers/0/args: must be a list",
	} {
		assertError(t, aPod+`spec: `+spec, `argsOverrider: [{containerName: a, operator: add, value: [x]}]`, "argsOverrider[0]: "+want)
	}
}
