// Package compat checks the promises of docs/guide/compatibility.md. Its testdata records what users' programs may rely on,
// and holds a data directory of each format. It also generates docs/reference.md from the code. With -update the tests add
// to the recordings but never remove from them: a deliberate break is an edit by hand.
package compat
