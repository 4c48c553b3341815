package shuffle

// HashPartition places a key among n partitions as Hadoop places a Text key.
func HashPartition(key []byte, n int) int {
	hash := int32(1)
	for ; len(key) >= 4; key = key[4:] { // four steps of the loop below, with one multiplication in the chain
		hash = 31*31*31*31*hash + 31*31*31*int32(int8(key[0])) + 31*31*int32(int8(key[1])) +
			31*int32(int8(key[2])) + int32(int8(key[3]))
	}
	for _, b := range key {
		hash = 31*hash + int32(int8(b))
	}
	return int(uint32(hash&0x7fffffff) % uint32(n))
}
