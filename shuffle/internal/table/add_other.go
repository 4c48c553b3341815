//go:build !amd64

package table

func (s *shortKeys) addAtHome() (missed uint64) { return s.addAtHomePlain() }
