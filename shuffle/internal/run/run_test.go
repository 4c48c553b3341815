package run

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func noTick() error { return nil }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// write returns a file with a segment of keys, each with the value "v".
func write(t testing.TB, codec Codec, keys ...string) ([]byte, Segment) {
	var file bytes.Buffer
	w := NewWriter(make([]byte, WriterMemory), codec, noTick)
	w.Reset(&file)
	for _, key := range keys {
		check(t, w.Add([]byte(key), []byte("v")))
	}
	segment, err := w.EndSegment()
	check(t, err)
	index, _ := BuildIndex(segment.Append(nil), w.Digest())
	check(t, w.Finish(index))
	return file.Bytes(), segment
}

func mergeOf(inputs ...Input) *Merge {
	m := NewMerge(make([]byte, MergeMemory(len(inputs))), false, noTick)
	m.Reset(inputs)
	return m
}

func keysOf(m *Merge) (keys []string) {
	for m.Next() {
		keys = append(keys, string(m.Key()))
	}
	return keys
}

// Nodes serve map output that users' binaries wrote, so a change to this format needs a new version number.
func TestTheFormatOfVersion1(t *testing.T) {
	const want = "c6765b55" + "09000000" + "09000000" + "01016176" + "0201626376" + // a block
		"0000000000000000" + "1500000000000000" + "0900000000000000" + "0200000000000000" + "6e58fd49" + // its entry
		"493a7648" + "a56c83c675483d71" + "01000000" + "0b3cbd52" + "01000000" + "53485546" // the page's sum, the trailer
	if file, _ := write(t, None, "a", "bc"); hex.EncodeToString(file) != want {
		t.Errorf("the file is\n%x, want\n%s", file, want)
	}
}

func TestAnIndexOfAnotherVersionIsRefusedByName(t *testing.T) {
	file, _ := write(t, None, "a")
	file[len(file)-8] = 2
	if err := new(Index).Load(bytes.NewReader(file), int64(len(file))); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Error(err)
	}
}

func TestPrefixesOrderKeys(t *testing.T) {
	keys := []string{"", "\x00", "\x00\x00", "a", "a\x00", "abcdefg", "abcdefg\x00", "abcdefh", "\xff\xff\xff\xff\xff\xff\xff\xff"}
	var last uint64
	for i, key := range keys {
		roomy := []byte(key + "what follows")[:len(key)]
		prefix := Prefix(roomy)
		if prefix != Prefix(slices.Clip(roomy)) || i > 0 && prefix <= last || Partial(prefix) != (len(key) > 7) {
			t.Errorf("%q has the prefix %016x, after %016x", key, prefix, last)
		}
		last = prefix
	}
}

func TestAMergeOrdersKeysThatShareAnyNumberOfBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, shared := range []int{0, 3, 6, 17, codedBytes - 14, codedBytes - 7, codedBytes} {
		var inputs []Input
		var all []string
		for rank := range 7 {
			keys := make([]string, 200)
			for i := range keys {
				key := make([]byte, shared+random.IntN(15))
				for range min(len(key), 2) {
					key[max(0, len(key)-1-random.IntN(15))] = byte(255 * random.IntN(2))
				}
				keys[i] = string(key)
			}
			slices.Sort(keys)
			file, segment := write(t, None, keys...)
			inputs, all = append(inputs, Input{File: bytes.NewReader(file), Segment: segment, Rank: rank}), append(all, keys...)
		}
		slices.Sort(all)
		if !slices.Equal(keysOf(mergeOf(inputs...)), all) {
			t.Errorf("keys that share about %d bytes are out of order", shared)
		}
	}
}

func TestKeysAroundTheSizeOfABlock(t *testing.T) {
	var inputs []Input
	var want []string
	for rank, codec := range []Codec{None, S2, Zstd} {
		var keys []string
		for _, around := range []int{BlockSize, 2 * BlockSize} {
			for length := around - 8; length < around+2; length++ {
				keys = append(keys, strings.Repeat("k", length)+string(rune('c'-rank)))
			}
		}
		file, segment := write(t, codec, keys...)
		inputs, want = append(inputs, Input{File: bytes.NewReader(file), Segment: segment, Rank: rank}), append(want, keys...)
	}
	slices.Sort(want)
	if m := mergeOf(inputs...); !slices.Equal(keysOf(m), want) || m.Err() != nil {
		t.Errorf("the keys differ (%v)", m.Err())
	}
}

func TestAMergeHoldsTwoLongRecordsAtMost(t *testing.T) {
	const length = 1 << 20
	file, segment := write(t, None, strings.Repeat("k", length))
	var inputs []Input
	for rank := range 20 {
		inputs = append(inputs, Input{File: bytes.NewReader(file), Segment: segment, Rank: rank})
	}
	m := mergeOf(inputs...)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for rank := range 20 {
		if !m.Next() || m.Rank() != rank || len(m.Key()) != length {
			t.Fatalf("record %d is wrong (%v)", rank, m.Err())
		}
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 3*length {
		t.Errorf("the merge allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}

func TestASegmentMustMatchItsEntry(t *testing.T) {
	file, segment := write(t, None, "a", "b")
	for field, change := range map[string]func(*Segment){
		"length": func(s *Segment) { s.Length-- }, "raw length": func(s *Segment) { s.Raw++ },
		"records": func(s *Segment) { s.Records++ }, "sum": func(s *Segment) { s.Sum++ },
	} {
		changed := segment
		change(&changed)
		m := mergeOf(Input{File: bytes.NewReader(file), Segment: changed})
		if keysOf(m); !errors.Is(m.Err(), ErrCorrupt) {
			t.Errorf("another %s gives %v", field, m.Err())
		}
	}
}

// FuzzRun seals the fuzzer's bytes as a block with a true checksum, so that they reach the decoders behind it.
func FuzzRun(f *testing.F) {
	for _, codec := range []Codec{None, S2, Zstd} {
		file, segment := write(f, codec, "a", strings.Repeat("b", 200))
		f.Add(file[headerSize:segment.Length], uint16(segment.Raw), file[7], byte(whole), false)
	}
	f.Add([]byte{0, 0xff, 0xff, 0x7f, 1}, uint16(5), byte(None), byte(head), true)
	memory := make([]byte, MergeMemory(2))
	f.Fuzz(func(t *testing.T, stored []byte, raw uint16, codec, blockKind byte, ranked bool) {
		block := append(make([]byte, headerSize), stored...)
		sum := header{stored: len(stored), raw: int(raw), codec: Codec(codec), kind: kind(blockKind)}.encode(block)
		input := Input{File: bytes.NewReader(block), Segment: Segment{Length: int64(len(block)), Raw: int64(raw), Records: 2, Sum: chainChecksum(0, sum)}}
		if ranked {
			input.Rank = Ranked
		}
		m := NewMerge(memory, false, noTick)
		m.Reset([]Input{input, input})
		fromFile := keysOf(m)
		if m.Err() != nil {
			if !errors.Is(m.Err(), ErrCorrupt) {
				t.Fatal(m.Err())
			}
			return
		}
		receiver := NewReceiver(memory)
		receiver.Reset(input.Segment)
		input.File, input.Data = nil, make([]byte, raw)
		check(t, receiver.ReadRecords(bytes.NewReader(block), input.Data))
		if m.Reset([]Input{input, input}); !slices.Equal(keysOf(m), fromFile) || len(fromFile) != 4 {
			t.Errorf("a file gives %q, and memory something else", fromFile)
		}
	})
}

func FuzzIndex(f *testing.F) {
	file, segment := write(f, None, "a")
	f.Add(file, false)
	f.Add(segment.Append(segment.Append(nil)), true)
	f.Fuzz(func(t *testing.T, file []byte, sealed bool) {
		if sealed { // treat the bytes as index entries, so that they pass the checksums
			index, _ := BuildIndex(slices.Clone(file[:len(file)/EntrySize*EntrySize]), 0)
			file = append(make([]byte, 100), index...)
		}
		var index Index
		err := index.Load(bytes.NewReader(file), int64(len(file)))
		for partition := 0; err == nil && partition < index.Partitions; partition++ {
			var s Segment
			if s, err = index.Segment(partition); s.Offset < 0 || s.Length < 0 || s.Offset+s.Length > int64(len(file)) {
				t.Fatalf("%+v lies outside %d bytes", s, len(file))
			}
		}
		if err != nil && !errors.Is(err, ErrCorrupt) {
			t.Fatal(err)
		}
	})
}
