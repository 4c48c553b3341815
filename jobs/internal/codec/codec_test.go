package codec_test

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shuffled/shuffled/jobs/internal/codec"
)

type label string

type inner struct {
	Text  string `shuffled:",desc"`
	Small int8
}

// everything has a field of each kind. Its values come from small sets, so that comparisons reach the later fields.
type everything struct {
	Flag   bool
	Name   label
	Down   int64 `shuffled:",desc"`
	Float  float64
	Twice  inner     `shuffled:",desc"`
	When   time.Time `shuffled:",desc"`
	List   []string  `shuffled:",desc"`
	Array  [2]uint8
	Count  uint32
	Single float32 `shuffled:",desc"`
	Bytes  []byte
}

func compareEverything(a, b everything) int {
	number := map[bool]int{true: 1}
	return cmp.Or(
		cmp.Compare(number[a.Flag], number[b.Flag]), cmp.Compare(a.Name, b.Name), cmp.Compare(b.Down, a.Down),
		cmp.Compare(a.Float, b.Float), cmp.Compare(a.Twice.Text, b.Twice.Text), cmp.Compare(b.Twice.Small, a.Twice.Small),
		b.When.Compare(a.When), slices.Compare(b.List, a.List), bytes.Compare(a.Array[:], b.Array[:]),
		cmp.Compare(a.Count, b.Count), cmp.Compare(b.Single, a.Single), bytes.Compare(a.Bytes, b.Bytes))
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomText(random *rand.Rand) string {
	var text string
	for range random.IntN(4) {
		text += pick(random, "\x00", "\x01", "\xff", "\xfe", "a")
	}
	return text
}

func randomEverything(random *rand.Rand) everything {
	float := func() float64 {
		return pick(random, math.NaN(), math.Inf(-1), -1.5, -5e-324, math.Copysign(0, -1), 0, 5e-324, 2, math.Inf(1))
	}
	e := everything{
		Flag: pick(random, true, false), Name: label(randomText(random)),
		Down: pick[int64](random, math.MinInt64, -1, 0, 1, 256, math.MaxInt64), Float: float(),
		Twice: inner{randomText(random), pick[int8](random, -128, 0, 127)},
		When: pick(random, time.Time{}, time.Unix(-1, 999), time.Unix(0, 0), time.Unix(0, 1), time.Unix(1<<40, 0)).
			In(pick(random, time.UTC, time.FixedZone("", 19800))),
		Array: [2]uint8{pick[uint8](random, 0, 255), pick[uint8](random, 0, 1)},
		Count: pick[uint32](random, 0, 255, math.MaxUint32), Single: float32(float()), Bytes: []byte(randomText(random)),
	}
	for range random.IntN(3) {
		e.List = append(e.List, randomText(random))
	}
	return e
}

func mustCodec[T any](t *testing.T, open func() (*codec.Codec[T], error)) *codec.Codec[T] {
	t.Helper()
	c, err := open()
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func roundTrip[T any](t *testing.T, c *codec.Codec[T], value T) ([]byte, T) {
	t.Helper()
	data, err := c.Append(nil, value)
	if err != nil {
		t.Fatal(err)
	}
	borrowed := bytes.Clone(data)
	decoded, err := c.Decode(borrowed)
	if err != nil {
		t.Fatalf("decoding %+v: %v", value, err)
	}
	clear(borrowed)
	return data, decoded
}

func TestKeysSortAsTheirBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, open := range []func() (*codec.Codec[everything], error){codec.Key[everything], codec.Prefix[everything]} {
		c := mustCodec(t, open)
		for range 20_000 {
			a, b := randomEverything(random), randomEverything(random)
			for i := range random.IntN(reflect.TypeOf(a).NumField() + 1) {
				reflect.ValueOf(&b).Elem().Field(i).Set(reflect.ValueOf(a).Field(i))
			}
			dataA, decodedA := roundTrip(t, c, a)
			dataB, _ := roundTrip(t, c, b)
			if got, want := bytes.Compare(dataA, dataB), compareEverything(a, b); got != want {
				t.Fatalf("bytes compare as %d, values as %d:\n%+v\n%+v", got, want, a, b)
			}
			if compareEverything(a, decodedA) != 0 {
				t.Fatalf("%+v came back as %+v", a, decodedA)
			}
		}
	}
}

func TestValuesComeBackExactly(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	c := mustCodec(t, codec.Value[everything])
	for range 10_000 {
		value := randomEverything(random)
		data, decoded := roundTrip(t, c, value)
		if compareEverything(value, decoded) != 0 || math.Signbit(value.Float) != math.Signbit(decoded.Float) ||
			value.When.Format(time.RFC3339) != decoded.When.Format(time.RFC3339) {
			t.Fatalf("%+v came back as %+v", value, decoded)
		}
		if _, err := c.Decode(data[:random.IntN(len(data)-len(value.Bytes))]); err == nil {
			t.Fatalf("a cut-off %+v was decoded", value)
		}
	}
}

func TestALoneStringIsItsBytes(t *testing.T) {
	for _, open := range []func() (*codec.Codec[label], error){codec.Key[label], codec.Value[label]} {
		if data, decoded := roundTrip(t, mustCodec(t, open), "a\x00b"); string(data) != "a\x00b" || decoded != "a\x00b" {
			t.Errorf("encoded as %q, decoded as %q", data, decoded)
		}
	}
}

func TestDecodedValuesShareNothingThatChanges(t *testing.T) {
	type record struct {
		Bytes []byte
		List  []int
		Text  string
	}
	c := mustCodec(t, codec.Value[record])
	var want, got []record
	for i := range 3000 {
		value := record{bytes.Repeat([]byte{byte(i)}, 1+i), []int{i, -i}, strings.Repeat(string(rune('a'+i%26)), i)}
		_, decoded := roundTrip(t, c, value)
		want, got = append(want, value), append(got, decoded)
	}
	for _, value := range got {
		_ = append(value.Bytes, "overrun"...)
	}
	if !reflect.DeepEqual(got, want) {
		t.Error("a kept value changed")
	}
}

type fussy struct{ n byte }

func (f fussy) MarshalBinary() ([]byte, error) {
	if f.n == 13 {
		return nil, errors.New("unlucky")
	}
	return []byte{f.n}, nil
}

func (f *fussy) UnmarshalBinary(data []byte) error {
	f.n = data[0]
	return nil
}

func TestOwnCodecs(t *testing.T) {
	type key struct {
		Addr  netip.Addr `shuffled:",desc"`
		Fussy fussy
	}
	c := mustCodec(t, codec.Key[key])
	low, high := key{netip.MustParseAddr("10.0.0.9"), fussy{1}}, key{netip.MustParseAddr("10.0.0.10"), fussy{0}}
	dataLow, decoded := roundTrip(t, c, low)
	dataHigh, _ := roundTrip(t, c, high)
	if decoded != low || bytes.Compare(dataHigh, dataLow) >= 0 {
		t.Errorf("decoded %v; %x should precede %x", decoded, dataHigh, dataLow)
	}
	if _, err := c.Append(nil, key{Fussy: fussy{13}}); err == nil || err.Error() != "unlucky" {
		t.Errorf("got %v", err)
	}
}

type tree struct{ Children []tree }

func refusal[T any]() error {
	_, err := codec.Key[T]()
	return err
}

func TestUnfitTypesAreRefusedByName(t *testing.T) {
	for want, err := range map[string]error{
		"field hidden is not exported":         refusal[struct{ hidden int }](),
		"field M: map[string]int has no encod": refusal[struct{ M map[string]int }](),
		"*int has no encoding":                 refusal[[]*int](),
		"contains itself":                      refusal[tree](),
		"embeds time.Time": refusal[struct {
			time.Time
			N int
		}](),
		`has the tag "desc"`: refusal[struct {
			N int `shuffled:"desc"`
		}](),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestARecordCostsNoAllocation(t *testing.T) {
	type record struct {
		Name string
		When time.Time
		N    int
	}
	for _, open := range []func() (*codec.Codec[record], error){codec.Key[record], codec.Value[record]} {
		c := mustCodec(t, open)
		value, buf := record{"name", time.Unix(5, 0).In(time.FixedZone("", 19800)), 7}, make([]byte, 0, 64)
		if n := testing.AllocsPerRun(1000, func() {
			buf, _ = c.Append(buf[:0], value)
			_, _ = c.Decode(buf)
		}); n != 0 {
			t.Errorf("%v allocations", n)
		}
	}
}

func TestNoBytesAreNilWhateverCameBefore(t *testing.T) {
	var arena codec.Arena
	for _, before := range []string{"", "some"} {
		arena.Bytes([]byte(before))
		if got := arena.Bytes([]byte{}); got != nil {
			t.Errorf("after %q: got %#v", before, got)
		}
	}
}
