package store_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/shuffled/shuffled/internal/data/store"
	. "github.com/shuffled/shuffled/internal/data/store/storetest"
	"github.com/shuffled/shuffled/internal/spec"
)

func wantPrivate(p *Place, stat func(path string) (fs.FileInfo, error), dir string) {
	p.Helper()
	for name, want := range map[string]fs.FileMode{"": 0o700, "/part-r-00000": 0o600, "/_SUCCESS": 0o600} {
		info, err := stat(dir + name)
		if Must(p, err); info.Mode().Perm() != want {
			p.Errorf("%s has the mode %o, want %o", dir+name, info.Mode().Perm(), want)
		}
	}
}

func TestAJobsUmaskOnDisksAndShares(t *testing.T) {
	dir := t.TempDir()
	options := ServeShares(t, map[string][]Share{"peer": {{Dir: dir}}})
	options.Self, options.Shares, options.Files.Umask = "self", []Share{{Dir: dir}}, "077"
	for name, root := range map[string]string{"plain": "", "peer": "node://peer", "self": "node://self"} {
		p := NewPlace(t, options, root+dir)
		Must(t, runJob(t.Context(), jobAt(p, "job", name, false)))
		wantPrivate(p, os.Stat, filepath.Join(dir, name))
	}
}

func TestUmaskInHDFS(t *testing.T) {
	p := HDFSPlace(t)
	site := filepath.Join(HadoopConfDir(), "core-site.xml")
	s, within, err := p.Client.Locate(p.Root)
	Must(t, err)
	stat := func(path string) (fs.FileInfo, error) {
		return StatInHDFS(t.Context(), s, path)
	}
	Must(t, runJob(t.Context(), jobAt(NewPlace(t, Options{Files: spec.FileRules{Umask: "077"}}, p.Root), "job", "job", false)))
	wantPrivate(p, stat, within+"/job")

	useHadoopConf(t, "private", "u=rwx,g=,o=", "fs.permissions.umask-mode", "${private}")
	include := `<configuration xmlns:xi="http://www.w3.org/2001/XInclude"><xi:include href="` + site + `"/></configuration>`
	Must(t, os.WriteFile(filepath.Join(HadoopConfDir(), "hdfs-site.xml"), []byte(include), 0o600))
	Must(t, runJob(t.Context(), jobAt(NewPlace(t, Options{}, p.Root), "job", "site", false)))
	wantPrivate(p, stat, within+"/site")
}

func TestPermissionsHoldWhileAFileIsWritten(t *testing.T) {
	EachPlace(t, func(p *Place) {
		w, err := p.Client.Create(p.Context(), p.At("f"))
		Must(p, err)
		defer w.Discard()
		if Must(p, w.Restrict(0o400)); strings.HasPrefix(p.Root, "s3://") {
			return
		}
		if unfinished, err := p.Client.List(p.Context(), p.Root); err != nil || len(unfinished) != 1 || unfinished[0].Perm != 0o600 {
			p.Errorf("the folder holds %+v, %v", unfinished, err)
		}
		Must(p, w.Close())
		want := Attributes{0o440, time.Unix(1e9, 0)}
		Must(p, p.Client.SetAttributes(p.Context(), p.At("f"), want))
		if got := p.File("f"); got.Perm != want.Perm || !got.Modified.Equal(want.Modified) {
			p.Errorf("got %+v, want %+v", got, want)
		}
	})
}
