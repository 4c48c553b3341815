package store_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"testing"
	"time"

	. "github.com/shuffled/shuffled/internal/data/store"
	. "github.com/shuffled/shuffled/internal/data/store/storetest"
	"github.com/shuffled/shuffled/internal/spec"
)

var longAgo = time.Unix(1e9, 0)

func TestExpand(t *testing.T) {
	EachPlace(t, func(p *Place) {
		for _, name := range []string{
			"d/a1", "d/a-1", "d/b1", "d/c1", "d/_SUCCESS", "d/.swp", "d/_temporary/0/x.txt",
			"t/x.txt", "t/u/y.txt", "t/u/v/z.txt", "t/u/v/z.csv", "t/u.txt", "t/_h/h.txt",
			"odd/a b+c%20?#.txt", "odd/[1].txt", "odd/1.txt", "odd [x]/é.txt",
		} {
			p.Write(name, name)
		}
		Must(p, p.Client.Mkdir(p.Context(), p.At("empty")))
		for _, c := range []struct {
			input     string
			selection Selection
			want      string
		}{
			{input: "d", want: "d/a-1 d/a1 d/b1 d/c1"},
			{input: "d/*", want: "d/a-1 d/a1 d/b1 d/c1"},
			{input: "d/{b,a,{a,c}}?", want: "d/a1 d/b1 d/c1"},
			{input: "d/[!a]1", want: "d/b1 d/c1"},
			{input: "d/[^b-c]1", want: "d/a1"},
			{input: "d/_SUCCESS", want: "d/_SUCCESS"},
			{input: "{d/a1,t/u/v,none}", want: "d/a1 t/u/v/z.csv t/u/v/z.txt"},
			{input: "t/**/*.txt", want: "t/u.txt t/u/v/z.txt t/u/y.txt t/x.txt"},
			{input: "t/u/**", want: "t/u/v/z.csv t/u/v/z.txt t/u/y.txt"},
			{input: "t/*/*.txt", want: "t/u/y.txt"},
			{input: "t/_*/*.txt", want: "t/_h/h.txt"},
			{input: "t", selection: Selection{Recursive: true}, want: "t/u.txt t/u/v/z.csv t/u/v/z.txt t/u/y.txt t/x.txt"},
			{input: "t", selection: Selection{SkipFolders: true}, want: "t/u.txt t/x.txt"},
			{input: "odd/[1].txt", want: "odd/[1].txt"},
			{input: "odd/[12].txt", want: "odd/1.txt"},
			{input: `odd/\[*`, want: "odd/[1].txt"},
			{input: "odd/a*", want: "odd/a b+c%20?#.txt"},
			{input: "odd [x]/*.txt", want: "odd [x]/é.txt"},
			{input: "empty"},
		} {
			files, err := p.Client.Expand(p.Context(), p.At(c.input), c.selection)
			if got := p.Names(files); err != nil || got != c.want {
				p.Errorf("%s gives %q, %v; want %q", c.input, got, err, c.want)
			}
			for _, file := range files {
				if got, err := p.Read(file, 0, 0); got != p.Relative(file.Path) {
					p.Errorf("%s holds %q, %v", file.Path, got, err)
				}
			}
		}
		for input, mention := range map[string]string{
			"none": "does not exist", "d/a1/x": "does not exist", "d/*.gz": "matches no files", "none/*": "matches no files",
			"d/_S*": "hidden", "d/[a": "not closed", "d/{a": "not closed", "t": "--recursive",
			"d/{a,b,c,d}{a,b,c,d}{a,b,c,d}{a,b,c,d}{a,b,c,d}{a,b,c,d}{a,b,c,d}": "limit",
		} {
			_, err := p.Client.Expand(p.Context(), p.At(input), Selection{})
			WantFailure(p, err, spec.CauseRequest, mention, p.At(input))
		}
		_, err := p.Client.Expand(p.Context(), p.At("d/_SUCCESS"), Selection{SkipHidden: true})
		WantFailure(p, err, spec.CauseRequest, "hidden")
	})
}

func TestExpandRefusesWhatIsNoFile(t *testing.T) {
	p := PlainPlace(t)
	p.Write("real/a", "a")
	p.Write("loop/b", "b")
	Must(t, os.Symlink("real", p.At("link")))
	Must(t, os.Symlink(".", p.At("loop/again")))
	Must(t, p.Client.Mkdir(t.Context(), p.At("broken")))
	Must(t, os.Symlink("nowhere", p.At("broken/link")))
	Must(t, syscall.Mkfifo(p.At("pipe"), 0o600))
	for input, want := range map[string]string{"link": "link/a", "loop/**/b": "loop/b"} {
		if files, err := p.Client.Expand(t.Context(), p.At(input), Selection{}); p.Names(files) != want {
			t.Errorf("%s gives %v, %v", input, files, err)
		}
	}
	for _, input := range []string{"pipe", "broken"} {
		_, err := p.Client.Expand(t.Context(), p.At(input), Selection{Recursive: true})
		WantFailure(t, err, spec.CauseRequest, input, "not a file")
	}
}

func TestLinksToFoldersDoubleNoFileAndLoseNone(t *testing.T) {
	disk := PlainPlace(t)
	for _, name := range []string{"in/2025/a", "in/b", "far/c", "far/deep/d"} {
		disk.Write("share/"+name, "x")
	}
	for link, target := range map[string]string{
		"in/0-latest": "2025", "in/again": ".", "in/2025/up": "..",
		"in/deep": "../far/deep", "in/far": "../far", "in/far-too": "../far", "far/back": "../in",
	} {
		Must(t, os.Symlink(target, disk.At("share/"+link)))
	}
	shares := ServeShares(t, map[string][]Share{"n1": {{Dir: disk.At("share")}}})
	for _, p := range []*Place{NewPlace(t, Options{}, disk.At("share")), NewPlace(t, shares, "node://n1/share")} {
		for input, want := range map[string]string{
			"in":          "in/2025/a in/b in/deep/d in/far/c",
			"in/*/a":      "in/2025/a",
			"in/*/c":      "in/far-too/c",
			"in/[02]*":    "in/2025/a in/2025/up/b in/2025/up/deep/d in/2025/up/far/c",
			"in/0-latest": "in/0-latest/a in/0-latest/up/b in/0-latest/up/deep/d in/0-latest/up/far/c",
		} {
			if files, err := p.Client.Expand(t.Context(), p.At(input), Selection{Recursive: true}); p.Names(files) != want {
				t.Errorf("%s gives %s, %v; want %s", p.At(input), p.Names(files), err, want)
			}
		}
	}
}

// S3 and HDFS both list a thousand at a time.
func TestLongListing(t *testing.T) {
	EachPlace(t, func(p *Place) {
		s, dir, err := p.Client.Locate(p.At("many"))
		Must(p, err)
		Must(p, p.Client.Mkdir(p.Context(), p.At("many")))
		names := make([]string, 2500)
		for i := range names {
			names[i] = fmt.Sprintf("%s/%04d", dir, i)
		}
		switch s := s.(type) {
		case *Bucket:
			Must(p, ForEach(names, func(name string) error { return s.PutMarker(p.Context(), name, "") }))
		case *HDFSStore:
			names = names[:1100]
			Must(p, ForEach(names, func(name string) error { return s.Put(p.Context(), name, nil) }))
		default:
			p.Skip("this store has no pages")
		}
		files, err := p.Client.Expand(p.Context(), p.At("many"), Selection{})
		Must(p, err)
		if len(files) != len(names) || Base(files[0].Path) != "0000" || Base(files[len(files)-1].Path) != Base(names[len(names)-1]) {
			p.Fatalf("found %d files", len(files))
		}
	})
}

func TestRangedRead(t *testing.T) {
	content := RandomText(2<<20 + 77)
	EachPlace(t, func(p *Place) {
		p.Write("f", content)
		p.Write("empty", "")
		file, size := p.File("f"), int64(len(content))
		for _, c := range [][2]int64{{0, 0}, {1<<20 - 1, 10}, {size - 1, 1 << 62}, {size, 0}, {size + 5, 1}} {
			got, err := p.Read(File{Path: file.Path, Size: file.Size, Version: file.Version}, c[0], c[1])
			if err != nil || got != content[min(c[0], size):] {
				p.Errorf("from %d: %d bytes, %v", c[0], len(got), err)
			}
		}
		if got, err := p.Read(p.File("empty"), 0, 0); got != "" || err != nil {
			p.Errorf("the empty file gives %q, %v", got, err)
		}
	})
}

func TestChangedInputIsNamed(t *testing.T) {
	EachPlace(t, func(p *Place) {
		for _, before := range []string{"before", ""} {
			p.Write("f", before)
			file := p.File("f")
			p.Write("f", "and after")
			_, err := p.Read(file, 0, 0)
			WantFailure(p, err, spec.CauseData, file.Path, "changed")
			Must(p, p.Client.Remove(p.Context(), file.Path))
			_, err = p.Read(file, 0, 0)
			WantFailure(p, err, spec.CauseData, file.Path, "removed")
		}
	})
}

func TestChangeDuringAReadIsNoticed(t *testing.T) {
	dir := t.TempDir()
	options := ServeShares(t, map[string][]Share{"n1": {{Dir: dir}}})
	for _, root := range []string{dir, "node://n1" + dir} {
		for name, change := range map[string]func(*os.File) error{
			"rewritten": func(f *os.File) error { _, err := f.WriteAt([]byte("x"), 900<<10); return err },
			"grown":     func(f *os.File) error { return f.Truncate(2 << 20) },
			"cut":       func(f *os.File) error { return f.Truncate(10) },
		} {
			p := NewPlace(t, options, root)
			p.Write(name, RandomText(1<<20))
			Must(t, os.Chtimes(Join(dir, name), longAgo, longAgo))
			r, err := p.Client.Open(t.Context(), p.File(name), 0, 10)
			Must(t, err)
			_, err = io.ReadFull(r, make([]byte, 10))
			Must(t, err)

			f, err := os.OpenFile(Join(dir, name), os.O_WRONLY, 0)
			Must(t, err)
			Must(t, errors.Join(change(f), f.Close()))
			_, err = io.ReadAll(r)
			WantFailure(t, err, spec.CauseData, p.At(name), "changed")
			r.Close()
		}
	}
}

func TestPlainOperations(t *testing.T) {
	EachPlace(t, func(p *Place) {
		ctx := p.Context()
		wantIs := func(err, want error) {
			p.Helper()
			if !errors.Is(err, want) {
				p.Errorf("got %v, want %v", err, want)
			}
		}
		p.Write("a/b/one", "old")
		p.Write("a/b/one", "1")
		p.Write("a/empty", "")
		p.Write("two", "2")
		w, err := p.Client.Create(ctx, p.At("dropped"))
		Must(p, err)
		_, err = w.Write([]byte("never seen"))
		Must(p, err)
		_, err = p.Client.Stat(ctx, p.At("dropped"))
		wantIs(err, fs.ErrNotExist)
		w.Discard()

		_, err = p.Client.List(ctx, p.At("none"))
		wantIs(err, fs.ErrNotExist)
		wantIs(p.Client.Remove(ctx, p.At("none")), fs.ErrNotExist)
		wantIs(p.Client.Rename(ctx, p.At("none"), p.At("other")), fs.ErrNotExist)
		wantIs(p.Client.Rename(ctx, p.At("two"), p.At("a/b/one")), fs.ErrExist)
		wantIs(p.Client.Rename(ctx, p.At("a"), p.At("a/b/c")), syscall.EINVAL)
		wantIs(p.Client.Mkdir(ctx, p.At("two")), syscall.ENOTDIR)
		Must(p, p.Client.Mkdir(ctx, p.At("a/b")))
		Must(p, p.Client.Rename(ctx, p.At("a"), p.At("z")))
		Must(p, p.Client.Rename(ctx, p.At("two"), p.At("three")))
		WantFiles(p, p.Contents(), map[string]string{"z/b/one": "1", "z/empty": "", "three": "2"})
		if file := p.File("z"); !file.Dir {
			p.Errorf("a folder is %+v", file)
		}
		Must(p, p.Client.Remove(ctx, p.At("z")))
		WantFiles(p, p.Contents(), map[string]string{"three": "2"})
		_, err = p.Client.Stat(ctx, p.At("z"))
		wantIs(err, fs.ErrNotExist)
	})
}

func TestRemoveFollowsNoLink(t *testing.T) {
	p := PlainPlace(t)
	p.Write("keep/a", "a")
	p.Write("go/b", "b")
	Must(t, os.Symlink("../keep", p.At("go/link")))
	Must(t, p.Client.Remove(t.Context(), p.At("go")))
	WantFiles(t, p.Contents(), map[string]string{"keep/a": "a"})
}

func BenchmarkSmallFiles(b *testing.B) {
	const files = 100_000
	dir, buffer := b.TempDir(), make([]byte, 4096)
	for i := range files {
		Must(b, os.WriteFile(fmt.Sprintf("%s/%06d", dir, i), buffer[:1024], 0o644))
	}
	client := New(Options{})
	var inputs []File
	b.Run("expand", func(b *testing.B) {
		for b.Loop() {
			var err error
			inputs, err = client.Expand(b.Context(), dir, Selection{})
			Must(b, err)
		}
	})
	b.Run("read", func(b *testing.B) {
		for b.Loop() {
			for _, input := range inputs {
				r, err := client.Open(b.Context(), input, 0, 0)
				if err == nil {
					_, err = io.ReadFull(r, buffer[:1024])
					r.Close()
				}
				if err != nil {
					b.Fatal(err)
				}
			}
		}
	})
}
