package main

import (
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func selected(t *testing.T, only string) map[string]scenario {
	scenarios, err := selectScenarios(newPlan(fullSizes(), time.Second).scenarios, options{only: *regexp.MustCompile(only)})
	require.NoError(t, err)
	byName := map[string]scenario{}
	for _, s := range scenarios {
		byName[s.name] = s
	}
	return byName
}

func TestMillionRunsOnlyWhenItIsNamed(t *testing.T) {
	require.NotContains(t, selected(t, ""), "million")
	require.NotContains(t, selected(t, "l"), "million")
	require.Contains(t, selected(t, "idle|million"), "million")
}

func TestMillionNeedsNoObjectsOfItsOwn(t *testing.T) {
	scenarios := selected(t, "million|different-10x1000")
	million, small := scenarios["million"].fleet, scenarios["different-10x1000"].fleet
	require.Equal(t, 1_000_000, million.clusters*million.objects)
	for cluster := range million.clusters {
		require.Equal(t, small.namespace(cluster%10), million.namespace(cluster))
	}
}
