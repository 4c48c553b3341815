// Package subset checks that a JSON value contains everything in a recorded one. It is safe for concurrent use.
package subset

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
)

// Check returns the places at which now differs from recorded. Further fields of an object are no difference.
func Check(recorded, now []byte) error {
	var values [2]any
	for i, text := range [][]byte{recorded, now} {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		if err := decoder.Decode(&values[i]); err != nil {
			return fmt.Errorf("%q: %w", text, err)
		}
	}
	return compare("", values[0], values[1])
}

func compare(path string, recorded, now any) (err error) {
	switch recorded := recorded.(type) {
	case map[string]any:
		if now, ok := now.(map[string]any); ok {
			for key, value := range recorded {
				err = errors.Join(err, compare(path+"."+key, value, now[key]))
			}
			return err
		}
	case []any:
		if now, ok := now.([]any); ok && len(now) == len(recorded) {
			for i, value := range recorded {
				err = errors.Join(err, compare(fmt.Sprintf("%s[%d]", path, i), value, now[i]))
			}
			return err
		}
	}
	if !reflect.DeepEqual(recorded, now) {
		return fmt.Errorf("%s was %#v, and is %#v", path, recorded, now)
	}
	return nil
}
