package spec

import "testing"

func TestAnAttemptsIDReadsBack(t *testing.T) {
	for text, want := range map[string]AttemptID{
		"0-plan-00000-1.1":        {TaskID{0, KindPlan, 0}, 1, 1},
		"0-map-00001-3.41":        {TaskID{0, KindMap, 1}, 3, 41},
		"0-map-00010-3.41":        {TaskID{0, KindMap, 10}, 3, 41},
		"2-map-09999-3.41":        {TaskID{2, KindMap, 9999}, 3, 41},
		"12-reduce-100000-10.700": {TaskID{12, KindReduce, 100_000}, 10, 700},
	} {
		var got AttemptID
		if err := got.UnmarshalText([]byte(text)); err != nil || got != want || want.String() != text {
			t.Errorf("%s reads as %#v (%v), and %#v prints as %s", text, got, err, want, want)
		}
	}
	for _, text := range []string{"", "0-map-1", "0-map-1-1", "0-map-1-1.", "0-../x-1-1.1", "0-a/b-1-2.3", "0-map-1-1.1/x", "0-map--1-1.1", "x-map-1-1.1"} {
		if new(AttemptID).UnmarshalText([]byte(text)) == nil {
			t.Errorf("%q passed for an ID", text)
		}
	}
}
