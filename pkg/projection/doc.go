// Package projection serves the rows of SQL databases as Kubernetes resources.
//
// A [Controller] compiles CustomResourceProjections, from a cluster or from files, and hands them to a [Router].
// The Router is the http.Handler to put behind an API server's authentication and authorization, and the Controller
// registers it with the cluster's aggregation layer. The command "skein projection serve" is these two on k8s.io/apiserver.
//
// A projection that is broken fails alone, and its previous version keeps serving. A database that is down gives 503 until it is back.
//
// A projection with a delete query loses a tenant's rows when that tenant's namespace is deleted.
//
// The package links the drivers for PostgreSQL, MySQL and SQLite, and needs no cgo.
package projection
