package reuse

import "testing"

func TestValuesThatDifferHaveDifferentDigests(t *testing.T) {
	type plan struct {
		Names   []string
		hidden  float64
		Checked int `cache:"-"`
	}
	values := []any{
		plan{}, plan{hidden: 1e-300}, plan{Names: []string{""}}, plan{Names: []string{"a", "b"}}, plan{Names: []string{"ab"}},
		plan{Names: []string{"\xff"}}, plan{Names: []string{"\xfe"}}, map[string]int{"a": 1, "b": 2}, map[string]int{"a": 2, "b": 1},
		[]any{1}, []any{uint(1)}, []any{true}, []any{nil},
	}
	seen := map[string]any{}
	for _, value := range values {
		if other, ok := seen[digest(value)]; ok {
			t.Errorf("%#v and %#v have one digest", value, other)
		}
		seen[digest(value)] = value
	}
	if digest(plan{Checked: 1}) != digest(plan{}) {
		t.Error("a field that is tagged to be left out changes the digest")
	}
}
