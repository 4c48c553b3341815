package spec

import (
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
)

// Size is a number of bytes that reads and prints as 64MiB, 1.5GB or 4096. It serves as a flag's value too.
type Size int64

func (s Size) String() string { return strings.ReplaceAll(humanize.IBytes(uint64(s)), " ", "") }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	// The library drops commas, which would make 15 GB of "1,5GB".
	if err != nil || n > math.MaxInt64 || strings.Contains(string(text), ",") {
		return fmt.Errorf("%q is not a size: write it like 512MiB or 2GB", text)
	}
	*s = Size(n)
	return nil
}

// Set implements flag.Value.
func (s *Size) Set(text string) error { return s.UnmarshalText([]byte(text)) }

// Type names the value in a flag's help.
func (*Size) Type() string { return "size" }
