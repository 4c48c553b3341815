package worker_test

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
)

// tarOf packs entries whose files each hold their own name. One that claims a size ends the archive.
func tarOf(t *testing.T, entries ...tar.Header) string {
	t.Helper()
	var packed strings.Builder
	archive := tar.NewWriter(&packed)
	for _, entry := range entries {
		if entry.Size > 0 {
			must(t, archive.WriteHeader(&entry))
			return packed.String()
		}
		content := ""
		if entry.Typeflag == 0 {
			content, entry.Size = entry.Name+"\n", int64(len(entry.Name)+1)
		}
		must(t, archive.WriteHeader(&entry))
		fmt.Fprint(archive, content)
	}
	must(t, archive.Close())
	return packed.String()
}

func TestSideFilesAreInEveryWorkingFolder(t *testing.T) {
	var gzipped, zipped strings.Builder
	zipper := gzip.NewWriter(&gzipped)
	fmt.Fprint(zipper, tarOf(t,
		tar.Header{Name: "./", Typeflag: tar.TypeDir},
		tar.Header{Name: "deep/er"},
		tar.Header{Name: "soft", Typeflag: tar.TypeSymlink, Linkname: "deep/er"},
		tar.Header{Name: "hard", Typeflag: tar.TypeLink, Linkname: "deep/er"}))
	must(t, zipper.Close())
	archive := zip.NewWriter(&zipped)
	entry, err := archive.Create("in/side")
	must(t, err)
	fmt.Fprintln(entry, "zipped")
	must(t, archive.Close())

	const line = "sh test ! -e mine && touch mine && ./tool && cat lib/soft lib/hard z/in/side\n"
	b := newBench(t, "obey", strings.Repeat(line, 4)).set(fmt.Sprint("split.size=", len(line)))
	b.Files = []spec.File{
		{Name: "tool", Blob: b.blob("#!/bin/sh\necho tool\n"), Executable: true},
		{Name: "lib", Blob: b.blob(gzipped.String()), Archive: "tar.gz"},
		{Name: "z", Blob: b.blob(zipped.String()), Archive: "zip"},
	}
	if _, parts := b.succeed(); len(parts) != 4 || joined(parts) != strings.Repeat("tool\ndeep/er\ndeep/er\nzipped\n", 4) {
		t.Errorf("parts %q", parts)
	}
}

func TestAnArchiveStaysInItsFolderAndWithinTheLimit(t *testing.T) {
	outside := t.TempDir()
	for name, test := range map[string]struct {
		archive, says string
	}{
		"dots":      {tarOf(t, tar.Header{Name: "../sibling"}), "leads out"},
		"absolute":  {tarOf(t, tar.Header{Name: outside + "/file"}), "leads out"},
		"soft link": {tarOf(t, tar.Header{Name: "l", Typeflag: tar.TypeSymlink, Linkname: outside}, tar.Header{Name: "l/file"}), "cannot unpack"},
		"hard link": {tarOf(t, tar.Header{Name: "l", Typeflag: tar.TypeLink, Linkname: "../../files.lock"}), "escapes"},
		"pipe":      {tarOf(t, tar.Header{Name: "p", Typeflag: tar.TypeFifo}), "not a file"},
		"too large": {tarOf(t, tar.Header{Name: "big", Size: spec.MaxShippedBytes}), "limit of 8.0GiB"},
		"cut off":   {tarOf(t, tar.Header{Name: "short", Size: 10}), "unexpected EOF"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, "count", "a\n")
			b.Files = []spec.File{{Name: "lib", Blob: b.blob(test.archive), Archive: "tar"}}
			b.fail(spec.CauseRequest, "shipped file lib", test.says)
			wantParts(t, readFolder(t, outside), map[string]string{})
		})
	}
}
