package command

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/shuffled/shuffled/internal/spec"
)

func TestLinesAreWholeHoweverTheyArrive(t *testing.T) {
	long := strings.Repeat("x", 3*batchBytes)
	for _, test := range []struct {
		in, want string
		cr       bool
	}{
		{"", "", false},
		{"a\n\nb", "a\n\nb\n", false},
		{"a\r\nb\r", "a\r\nb\r\n", false},
		{"a\r\nb\rc\r\r\n\nd\r", "a\nb\nc\n\n\nd\n", true},
		{"a\n" + long + "\n" + long, "a\n" + long + "\n" + long + "\n", false},
		{long[:batchBytes], long[:batchBytes] + "\n", false},
	} {
		for _, pace := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader} {
			var got []byte
			err := Command{CREndsLines: test.cr}.readOutput(pace(strings.NewReader(test.in)), func(block []byte) error {
				if !bytes.HasSuffix(block, []byte("\n")) {
					t.Errorf("the block %.20q ends within a line", block)
				}
				got = append(got, block...)
				return nil
			})
			if err != nil || string(got) != test.want {
				t.Errorf("%.20q gave %.20q, %v; want %.20q", test.in, got, err, test.want)
			}
		}
	}
}

type zeros struct{}

func (zeros) Read(buffer []byte) (int, error) {
	clear(buffer)
	return len(buffer), nil
}

func TestLineLimit(t *testing.T) {
	read := func(length int64) error {
		line := io.MultiReader(io.LimitReader(zeros{}, length), strings.NewReader("\n"))
		return Command{}.readOutput(line, func([]byte) error { return nil })
	}
	if err := read(spec.MaxRecordBytes); err != nil {
		t.Errorf("a line at the limit: %v", err)
	}
	if failure, ok := errors.AsType[*spec.Failure](read(spec.MaxRecordBytes + 1)); !ok || failure.Cause != spec.CauseData {
		t.Errorf("a line past the limit gave %v", failure)
	}
}
