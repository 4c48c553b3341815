//go:build !amd64

package table

func (s *shortKeys) addAtHome() (away uint64) { return s.addAtHomePlain() }
