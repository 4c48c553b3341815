package subset

import "testing"

func TestOnlyFurtherFieldsAreNoDifference(t *testing.T) {
	const recorded = `{"a": [{"b": 9007199254740993}], "c": ""}`
	for now, same := range map[string]bool{
		`{"a": [{"b": 9007199254740993, "x": 1}], "c": "", "y": 2}`: true,
		`{"a": [{"b": 9007199254740992}], "c": ""}`:                 false,
		`{"a": [{"b": "9007199254740993"}], "c": ""}`:               false,
		`{"a": [{"b": 9007199254740993}, {}], "c": ""}`:             false,
		`{"a": [{"b": 9007199254740993}]}`:                          false,
		`[]`:                                                        false,
		``:                                                          false,
	} {
		if err := Check([]byte(recorded), []byte(now)); (err == nil) != same {
			t.Errorf("%s: %v", now, err)
		}
	}
}
