//go:build !linux

package command

import "os"

// enlarge does nothing: only Linux lets a program size a pipe.
func enlarge(*os.File) {}
