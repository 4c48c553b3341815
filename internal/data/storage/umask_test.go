package storage

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/shuffled/shuffled/internal/spec"
)

func wantPrivate(p *place, stat func(path string) (fs.FileInfo, error), dir string) {
	p.Helper()
	for name, want := range map[string]fs.FileMode{"": 0o700, "/part-r-00000": 0o600, "/_SUCCESS": 0o600} {
		info, err := stat(dir + name)
		if must(p, err); info.Mode().Perm() != want {
			p.Errorf("%s has the mode %o, want %o", dir+name, info.Mode().Perm(), want)
		}
	}
}

func TestAJobsUmaskOnDisksAndShares(t *testing.T) {
	dir := t.TempDir()
	options := serveShares(t, map[string][]Share{"peer": {{Dir: dir}}})
	options.Self, options.Shares, options.Files.Umask = "self", []Share{{Dir: dir}}, "077"
	for name, root := range map[string]string{"plain": "", "peer": "node://peer", "self": "node://self"} {
		p := newPlace(t, options, root+dir)
		must(t, runJob(t.Context(), p.job("job", name, false), 1))
		wantPrivate(p, os.Stat, filepath.Join(dir, name))
	}
}

func TestUmaskInHDFS(t *testing.T) {
	p := hdfsPlace(t)
	site := filepath.Join(HadoopConfDir(), "core-site.xml")
	s, within, err := p.client.locate(p.root)
	must(t, err)
	stat := func(path string) (fs.FileInfo, error) {
		return ask(t.Context(), s.(*nameService), func(client *hdfs.Client) (fs.FileInfo, error) { return client.Stat(path) })
	}
	must(t, runJob(t.Context(), newPlace(t, Options{Files: spec.FileRules{Umask: "077"}}, p.root).job("job", "job", false), 1))
	wantPrivate(p, stat, within+"/job")

	useHadoopConf(t, "private", "u=rwx,g=,o=", "fs.permissions.umask-mode", "${private}")
	include := `<configuration xmlns:xi="http://www.w3.org/2001/XInclude"><xi:include href="` + site + `"/></configuration>`
	must(t, os.WriteFile(filepath.Join(HadoopConfDir(), "hdfs-site.xml"), []byte(include), 0o600))
	must(t, runJob(t.Context(), newPlace(t, Options{}, p.root).job("job", "site", false), 1))
	wantPrivate(p, stat, within+"/site")
}

func TestPermissionsHoldWhileAFileIsWritten(t *testing.T) {
	eachPlace(t, func(p *place) {
		w, err := p.client.Create(p.Context(), p.at("f"))
		must(p, err)
		defer w.Discard()
		if must(p, w.Restrict(0o400)); strings.HasPrefix(p.root, "s3://") {
			return
		}
		if unfinished, err := p.client.List(p.Context(), p.root); err != nil || len(unfinished) != 1 || unfinished[0].Perm != 0o600 {
			p.Errorf("the folder holds %+v, %v", unfinished, err)
		}
		must(p, w.Close())
		want := Attributes{0o440, time.Unix(1e9, 0)}
		must(p, p.client.SetAttributes(p.Context(), p.at("f"), want))
		if got := p.file("f"); got.Perm != want.Perm || !got.Modified.Equal(want.Modified) {
			p.Errorf("got %+v, want %+v", got, want)
		}
	})
}
