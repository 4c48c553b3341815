// Package install installs the project as a user would, outside the checkout, and runs what that gives.
// It builds much, so it runs only under `make test-install`.
package install
