package clustertest

import "fmt"

// OfflineTidy is a shell command that stands in for `go mod tidy` in a job's module, which has its replace line.
// It copies our requirements, so that Go needs only the modules that building this repository has downloaded.
func OfflineTidy() string {
	return fmt.Sprintf(`sed -n '/^require (/,$p' '%s/go.mod' >>go.mod; cp '%[1]s/go.sum' .
go mod edit -require github.com/shuffled/shuffled@v0.0.0`, Root())
}
