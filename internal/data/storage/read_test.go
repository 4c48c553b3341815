package storage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/shuffled/shuffled/internal/spec"
)

var longAgo = time.Unix(1e9, 0)

func randomText(size int) string {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	return string(content)
}

func TestExpand(t *testing.T) {
	eachPlace(t, func(p *place) {
		for _, name := range []string{
			"d/a1", "d/a-1", "d/b1", "d/c1", "d/_SUCCESS", "d/.swp", "d/_temporary/0/x.txt",
			"t/x.txt", "t/u/y.txt", "t/u/v/z.txt", "t/u/v/z.csv", "t/u.txt", "t/_h/h.txt",
			"odd/a b+c%20?#.txt", "odd/[1].txt", "odd/1.txt", "odd [x]/é.txt",
		} {
			p.write(name, name)
		}
		must(p, p.client.Mkdir(p.Context(), p.at("empty")))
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
			files, err := p.client.Expand(p.Context(), p.at(c.input), c.selection)
			if got := p.names(files); err != nil || got != c.want {
				p.Errorf("%s gives %q, %v; want %q", c.input, got, err, c.want)
			}
			for _, file := range files {
				if got, err := p.read(file, 0, 0); got != p.relative(file.Path) {
					p.Errorf("%s holds %q, %v", file.Path, got, err)
				}
			}
		}
		for input, mention := range map[string]string{
			"none": "does not exist", "d/a1/x": "does not exist", "d/*.gz": "matches no files", "none/*": "matches no files",
			"d/_S*": "hidden", "d/[a": "not closed", "d/{a": "not closed", "t": "--recursive",
			"d/{a,b,c,d}{a,b,c,d}{a,b,c,d}{a,b,c,d}{a,b,c,d}{a,b,c,d}{a,b,c,d}": "limit",
		} {
			_, err := p.client.Expand(p.Context(), p.at(input), Selection{})
			wantFailure(p, err, spec.CauseRequest, mention, p.at(input))
		}
		_, err := p.client.Expand(p.Context(), p.at("d/_SUCCESS"), Selection{SkipHidden: true})
		wantFailure(p, err, spec.CauseRequest, "hidden")
	})
}

func TestExpandRefusesWhatIsNoFile(t *testing.T) {
	p := plainPlace(t)
	p.write("real/a", "a")
	p.write("loop/b", "b")
	must(t, os.Symlink("real", p.at("link")))
	must(t, os.Symlink(".", p.at("loop/again")))
	must(t, p.client.Mkdir(t.Context(), p.at("broken")))
	must(t, os.Symlink("nowhere", p.at("broken/link")))
	must(t, syscall.Mkfifo(p.at("pipe"), 0o600))
	for input, want := range map[string]string{"link": "link/a", "loop/**/b": "loop/b"} {
		if files, err := p.client.Expand(t.Context(), p.at(input), Selection{}); p.names(files) != want {
			t.Errorf("%s gives %v, %v", input, files, err)
		}
	}
	for _, input := range []string{"pipe", "broken"} {
		_, err := p.client.Expand(t.Context(), p.at(input), Selection{Recursive: true})
		wantFailure(t, err, spec.CauseRequest, input, "not a file")
	}
}

func TestLinksToFoldersDoubleNoFileAndLoseNone(t *testing.T) {
	disk := plainPlace(t)
	for _, name := range []string{"in/2025/a", "in/b", "far/c", "far/deep/d"} {
		disk.write("share/"+name, "x")
	}
	for link, target := range map[string]string{
		"in/0-latest": "2025", "in/again": ".", "in/2025/up": "..",
		"in/deep": "../far/deep", "in/far": "../far", "in/far-too": "../far", "far/back": "../in",
	} {
		must(t, os.Symlink(target, disk.at("share/"+link)))
	}
	shares := serveShares(t, map[string][]Share{"n1": {{Dir: disk.at("share")}}})
	for _, p := range []*place{newPlace(t, Options{}, disk.at("share")), newPlace(t, shares, "node://n1/share")} {
		for input, want := range map[string]string{
			"in":          "in/2025/a in/b in/deep/d in/far/c",
			"in/*/a":      "in/2025/a",
			"in/*/c":      "in/far-too/c",
			"in/[02]*":    "in/2025/a in/2025/up/b in/2025/up/deep/d in/2025/up/far/c",
			"in/0-latest": "in/0-latest/a in/0-latest/up/b in/0-latest/up/deep/d in/0-latest/up/far/c",
		} {
			if files, err := p.client.Expand(t.Context(), p.at(input), Selection{Recursive: true}); p.names(files) != want {
				t.Errorf("%s gives %s, %v; want %s", p.at(input), p.names(files), err, want)
			}
		}
	}
}

// S3 and HDFS both list a thousand at a time.
func TestLongListing(t *testing.T) {
	eachPlace(t, func(p *place) {
		s, dir, err := p.client.locate(p.at("many"))
		must(p, err)
		must(p, mkdirAll(p.Context(), s, dir))
		names := make([]string, 2500)
		for i := range names {
			names[i] = fmt.Sprintf("%s/%04d", dir, i)
		}
		switch s := s.(type) {
		case *bucket:
			must(p, each(names, func(name string) error { return s.putObject(p.Context(), name, nil, minio.PutObjectOptions{}) }))
		case *nameService:
			names = names[:1100]
			must(p, each(names, func(name string) error { return s.put(p.Context(), name, nil) }))
		default:
			p.Skip("this store has no pages")
		}
		files, err := p.client.Expand(p.Context(), p.at("many"), Selection{})
		must(p, err)
		if len(files) != len(names) || Base(files[0].Path) != "0000" || Base(files[len(files)-1].Path) != Base(names[len(names)-1]) {
			p.Fatalf("found %d files", len(files))
		}
	})
}

func TestRangedRead(t *testing.T) {
	content := randomText(2<<20 + 77)
	eachPlace(t, func(p *place) {
		p.write("f", content)
		p.write("empty", "")
		file, size := p.file("f"), int64(len(content))
		for _, c := range [][2]int64{{0, 0}, {1<<20 - 1, 10}, {size - 1, 1 << 62}, {size, 0}, {size + 5, 1}} {
			got, err := p.read(File{Path: file.Path, Size: file.Size, Version: file.Version}, c[0], c[1])
			if err != nil || got != content[min(c[0], size):] {
				p.Errorf("from %d: %d bytes, %v", c[0], len(got), err)
			}
		}
		if got, err := p.read(p.file("empty"), 0, 0); got != "" || err != nil {
			p.Errorf("the empty file gives %q, %v", got, err)
		}
	})
}

func TestChangedInputIsNamed(t *testing.T) {
	eachPlace(t, func(p *place) {
		for _, before := range []string{"before", ""} {
			p.write("f", before)
			file := p.file("f")
			p.write("f", "and after")
			_, err := p.read(file, 0, 0)
			wantFailure(p, err, spec.CauseData, file.Path, "changed")
			must(p, p.client.Remove(p.Context(), file.Path))
			_, err = p.read(file, 0, 0)
			wantFailure(p, err, spec.CauseData, file.Path, "removed")
		}
	})
}

func TestChangeDuringAReadIsNoticed(t *testing.T) {
	dir := t.TempDir()
	options := serveShares(t, map[string][]Share{"n1": {{Dir: dir}}})
	for _, root := range []string{dir, "node://n1" + dir} {
		for name, change := range map[string]func(*os.File) error{
			"rewritten": func(f *os.File) error { _, err := f.WriteAt([]byte("x"), 900<<10); return err },
			"grown":     func(f *os.File) error { return f.Truncate(2 << 20) },
			"cut":       func(f *os.File) error { return f.Truncate(10) },
		} {
			p := newPlace(t, options, root)
			p.write(name, randomText(1<<20))
			must(t, os.Chtimes(Join(dir, name), longAgo, longAgo))
			r, err := p.client.Open(t.Context(), p.file(name), 0, 10)
			must(t, err)
			_, err = io.ReadFull(r, make([]byte, 10))
			must(t, err)

			f, err := os.OpenFile(Join(dir, name), os.O_WRONLY, 0)
			must(t, err)
			must(t, errors.Join(change(f), f.Close()))
			_, err = io.ReadAll(r)
			wantFailure(t, err, spec.CauseData, p.at(name), "changed")
			r.Close()
		}
	}
}

func TestPlainOperations(t *testing.T) {
	eachPlace(t, func(p *place) {
		ctx := p.Context()
		wantIs := func(err, want error) {
			p.Helper()
			if !errors.Is(err, want) {
				p.Errorf("got %v, want %v", err, want)
			}
		}
		p.write("a/b/one", "old")
		p.write("a/b/one", "1")
		p.write("a/empty", "")
		p.write("two", "2")
		w, err := p.client.Create(ctx, p.at("dropped"))
		must(p, err)
		_, err = w.Write([]byte("never seen"))
		must(p, err)
		_, err = p.client.Stat(ctx, p.at("dropped"))
		wantIs(err, fs.ErrNotExist)
		w.Discard()

		_, err = p.client.List(ctx, p.at("none"))
		wantIs(err, fs.ErrNotExist)
		wantIs(p.client.Remove(ctx, p.at("none")), fs.ErrNotExist)
		wantIs(p.client.Rename(ctx, p.at("none"), p.at("other")), fs.ErrNotExist)
		wantIs(p.client.Rename(ctx, p.at("two"), p.at("a/b/one")), fs.ErrExist)
		wantIs(p.client.Rename(ctx, p.at("a"), p.at("a/b/c")), syscall.EINVAL)
		wantIs(p.client.Mkdir(ctx, p.at("two")), syscall.ENOTDIR)
		must(p, p.client.Mkdir(ctx, p.at("a/b")))
		must(p, p.client.Rename(ctx, p.at("a"), p.at("z")))
		must(p, p.client.Rename(ctx, p.at("two"), p.at("three")))
		wantFiles(p, p.contents(), map[string]string{"z/b/one": "1", "z/empty": "", "three": "2"})
		if file := p.file("z"); !file.Dir {
			p.Errorf("a folder is %+v", file)
		}
		must(p, p.client.Remove(ctx, p.at("z")))
		wantFiles(p, p.contents(), map[string]string{"three": "2"})
		_, err = p.client.Stat(ctx, p.at("z"))
		wantIs(err, fs.ErrNotExist)
	})
}

func TestRemoveFollowsNoLink(t *testing.T) {
	p := plainPlace(t)
	p.write("keep/a", "a")
	p.write("go/b", "b")
	must(t, os.Symlink("../keep", p.at("go/link")))
	must(t, p.client.Remove(t.Context(), p.at("go")))
	wantFiles(t, p.contents(), map[string]string{"keep/a": "a"})
}

func BenchmarkSmallFiles(b *testing.B) {
	const files = 100_000
	dir, buffer := b.TempDir(), make([]byte, 4096)
	for i := range files {
		must(b, os.WriteFile(fmt.Sprintf("%s/%06d", dir, i), buffer[:1024], 0o644))
	}
	client := New(Options{})
	var inputs []File
	b.Run("expand", func(b *testing.B) {
		for b.Loop() {
			var err error
			inputs, err = client.Expand(b.Context(), dir, Selection{})
			must(b, err)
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
