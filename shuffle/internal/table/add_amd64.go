package table

// addAtHome is addAtHomePlain in assembly, for full batches. One loop does both the adding and the prefetching, so they
// overlap.
func (s *shortKeys) addAtHome() (missed uint64) {
	if s.prefetched.size < batchSize || s.filling.size < batchSize {
		return s.addAtHomePlain()
	}
	return addAndPrefetch(s.slots, s.seed, &s.prefetched.records, &s.filling.records, &s.prefetched.homes, &s.filling.homes)
}

//go:noescape
func addAndPrefetch(slots []shortSlot, seed uint64, prefetched, filling *[batchSize]shortSlot, prefetchedHomes, fillingHomes *[batchSize]uint32) (missed uint64)
