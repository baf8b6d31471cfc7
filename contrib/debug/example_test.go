package debug_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/skein/skein/contrib/debug"
	"github.com/skein/skein/contrib/input"
)

func Example() {
	history := debug.NewSnapshotHistory()
	mux := http.NewServeMux()
	mux.Handle("/snapshots/", history)

	history.SetInput("fleet", input.NewSnapshot("first"))

	answer := httptest.NewRecorder()
	mux.ServeHTTP(answer, httptest.NewRequestWithContext(context.Background(), http.MethodGet, "/snapshots/input?format=yaml", http.NoBody))
	fmt.Print(answer.Body)
	// Output:
	// fleet:
	//   name: first
	//   objects: []
}
