package table

// addAtHome is addAtHomePlain. Full batches go through one loop, so that adding hides the waits of fetching.
func (s *shortKeys) addAtHome() (away uint64) {
	if s.due.size < batchSize || s.open.size < batchSize {
		return s.addAtHomePlain()
	}
	return addAndFetch(s.slots, s.seed, &s.due.records, &s.open.records, &s.due.homes, &s.open.homes)
}

//go:noescape
func addAndFetch(slots []shortSlot, seed uint64, due, open *[batchSize]shortSlot, dueHomes, openHomes *[batchSize]uint32) (away uint64)
