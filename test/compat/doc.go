// Package compat holds the code to what earlier releases promised, which is recorded in testdata. It also writes
// docs/reference.md from the same reading of the code. With -update the tests add to the recordings, and never take
// from them. See docs/compatibility.md.
package compat
