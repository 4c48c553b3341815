//go:build !linux

package clustertest

func oneAddressSpace(int, int) bool { return false }
