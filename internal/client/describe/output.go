package describe

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/shuffled/shuffled/internal/data/codec"
	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

// outputFlag is -o or --output-file. It refuses an empty value. Otherwise `-o "$UNSET"` in a script would print the
// whole result to standard output.
type outputFlag struct {
	flags *Flags
	name  string
}

func (o outputFlag) String() string { return "" }
func (o outputFlag) Type() string   { return "string" }

func (o outputFlag) Set(value string) error {
	if value == "" {
		return fmt.Errorf("%s is empty: is a shell variable not set?", o.name)
	} else if cmp.Or(o.flags.outputFlag, o.name) != o.name {
		return errors.New("give either -o or --output-file, not both")
	}
	o.flags.Output, o.flags.outputFlag = value, o.name
	return nil
}

// limitFlag is --part-rows or --part-size.
type limitFlag struct {
	value *int64
	parse func(string) (int64, error)
}

func (l limitFlag) String() string { return "" }
func (l limitFlag) Type() string   { return "string" }

func (l limitFlag) Set(text string) (err error) {
	*l.value, err = l.parse(text)
	return err
}

// ParsePartRows reads the value of --part-rows.
func ParsePartRows(text string) (int64, error) {
	rows, err := strconv.ParseInt(text, 10, 64)
	if err != nil || rows < 1 {
		return 0, fmt.Errorf("the rows of a part must be a whole number above 0, not %q", text)
	}
	return rows, nil
}

// ParsePartSize reads the value of --part-size.
func ParsePartSize(text string) (int64, error) {
	var size spec.Size
	if err := size.Set(text); err != nil || size < 1 {
		return 0, fmt.Errorf("the size of a part must be above 0 and written like 256MiB, not %q", text)
	}
	return int64(size), nil
}

func (f *Flags) fillOutput(d *Draft) (err error) {
	output, last := &d.Job.Output, &d.Job.Steps[len(d.Job.Steps)-1]
	output.Overwrite = output.Overwrite || f.overwrite
	output.PartRows, output.PartSize = cmp.Or(f.partRows, output.PartRows), cmp.Or(f.partSize, output.PartSize)
	if f.Output != "" {
		output.File = f.outputFlag == "--output-file"
		switch {
		case f.Output == "-" && output.File:
			return refuse("--output-file takes a file: leave it out, and `run` prints the result")
		case f.Output == "-":
			return refuse("-o takes a folder: leave it out, and `run` prints the result")
		case output.File && strings.HasSuffix(f.Output, "/"):
			return refuse("--output-file %s names a folder: name a file, or use -o", f.Output)
		}
		if output.Path, err = store.Resolve(f.Output); err != nil {
			return err
		}
	}
	if f.Aside != "" {
		d.Job.Aside = &spec.Output{}
		if d.Job.Aside.Path, err = store.Resolve(f.Aside); err != nil {
			return err
		}
	}
	write := &last.Write
	write.Kind, write.Codec = cmp.Or(f.outputFormat, write.Kind), cmp.Or(f.codec, write.Codec)
	if output.File {
		// A Go job may write any format by itself.
		kind, ownFormat := format.KindOf(output.Path), last.Program.Builtin == "" || last.Program.Builtin == "stream"
		if kind == spec.Parquet && ownFormat {
			kind = ""
		}
		if !ownFormat && write.Kind == "" && kind == "" {
			if err := format.RefuseForeignOutput(output.Path); err != nil {
				return err
			}
		}
		if write.Kind == "" && kind != "" {
			write.Kind, write.FromSuffix = kind, true
		}
		write.Codec = cmp.Or(write.Codec, codec.NameOf(output.Path))
	}
	return format.CheckOutput(*write)
}
