//go:build !linux

package command

// tether does nothing: only Linux lets a program choose the signal that a pipe sends.
func tether(int) (release func()) { return func() {} }
