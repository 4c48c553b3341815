//go:build !linux

package command

// killWithParent does nothing: only Linux lets a program choose the signal that a pipe sends.
func killWithParent(int) (release func()) { return func() {} }
