//go:build !linux

package cli

func relaxTimers([]string) {}
