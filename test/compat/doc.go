// Package compat guards the two promises of docs/guide/compatibility.md. Its testdata lists what users' programs may rely
// on, and holds a data directory of each format. It also writes docs/reference.md from the same reading of the code.
// With -update the tests add to the recordings. They never take from them: a deliberate break is an edit by hand.
package compat
