//go:build !linux

package offheap

func advise([]byte, bool) {}
