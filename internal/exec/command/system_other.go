//go:build !linux

package command

import "os"

// KillWithParent does nothing: only Linux lets a program choose the signal that a pipe sends.
func KillWithParent(int) (release func()) { return func() {} }

// enlarge does nothing: only Linux lets a program size a pipe.
func enlarge(*os.File) {}
