// Dist writes an archive and a Python wheel for each platform that it is given, such as linux/amd64, and their checksums.
// With no platform, it builds for this machine. `make dist` runs it, and so does pip, through backend.py. An archive is laid out as /usr/local is.
package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/shuffled/shuffled/internal/cli"
)

const (
	mainPackage = "./cmd/shuffled"
	// versionVariable is what `shuffled version` prints.
	versionVariable = "github.com/shuffled/shuffled/internal/cli.builtFrom"
)

var (
	out        = flag.String("out", "dist", "the folder for the archives")
	version    = flag.String("version", "", "the version in their names")
	wheelsOnly = flag.Bool("wheels-only", false, "write no archives and no checksums")
	trimpath   = flag.Bool("trimpath", true, "keep this machine's paths out of the binaries")
	modified   = flag.Int64("time", time.Now().Unix(), "the files' time, in seconds since 1970")
)

// files maps each path in an archive to its content.
type files map[string][]byte

func main() {
	flag.Parse()
	log.SetFlags(0)
	if err := run(flag.Args()); err != nil {
		log.Fatal("dist: ", err)
	}
}

func run(platforms []string) error {
	if *version == "" {
		return errors.New("there is no commit to name the archives by: run `make dist VERSION=…`")
	}
	if err := os.MkdirAll(*out, 0o755); err != nil {
		return err
	}
	if len(platforms) == 0 {
		platforms = []string{runtime.GOOS + "/" + runtime.GOARCH}
	}
	var sums bytes.Buffer
	for _, platform := range platforms {
		built, err := build(platform)
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		for _, name := range slices.Sorted(maps.Keys(built)) {
			path := filepath.Join(*out, name)
			if err := os.WriteFile(path, built[name], 0o644); err != nil {
				return err
			}
			fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(built[name]), name)
			fmt.Println(path)
		}
	}
	if *wheelsOnly {
		return nil
	}
	return os.WriteFile(filepath.Join(*out, "SHA256SUMS"), sums.Bytes(), 0o644)
}

// build returns a platform's wheel and archive, by their file names.
func build(platform string) (files, error) {
	content, err := gather(platform)
	if err != nil {
		return nil, err
	}
	name, wheel, err := content.wheel(os.DirFS("."), *version, platform)
	built := files{name: wheel}
	if err == nil && !*wheelsOnly {
		top := "shuffled-" + *version + "-" + strings.ReplaceAll(platform, "/", "-")
		built[top+".tar.gz"], err = content.pack(top)
	}
	return built, err
}

func gather(platform string) (files, error) {
	content := files{}
	content.addManPages(cli.Commands())
	return content, errors.Join(content.addCompletions(), content.addLicences(platform), content.addBinary(platform))
}

func goFor(platform string, args ...string) (string, error) {
	system, architecture, _ := strings.Cut(platform, "/")
	command := exec.Command("go", args...)
	command.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+architecture)
	command.Stderr = os.Stderr
	output, err := command.Output()
	return strings.TrimSpace(string(output)), err
}

func (f files) addBinary(platform string) (err error) {
	binary := filepath.Join(*out, "shuffled")
	defer os.Remove(binary)
	args := []string{"build", "-buildvcs=false", "-ldflags", "-s -w -X " + versionVariable + "=" + *version, "-o", binary}
	if *trimpath {
		args = append(args, "-trimpath")
	}
	if _, err = goFor(platform, append(args, mainPackage)...); err == nil {
		f["bin/shuffled"], err = os.ReadFile(binary)
	}
	return err
}

func (f files) addCompletions() error {
	var bash, zsh, fish bytes.Buffer
	root := cli.Commands()
	err := errors.Join(root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh), root.GenFishCompletion(&fish, true))
	f["share/bash-completion/completions/shuffled"] = bash.Bytes()
	f["share/zsh/site-functions/_shuffled"] = zsh.Bytes()
	f["share/fish/vendor_completions.d/shuffled.fish"] = fish.Bytes()
	return err
}

// pack writes no entries for folders, so that unpacking does not change the modes of existing ones.
func (f files) pack(top string) ([]byte, error) {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for _, path := range slices.Sorted(maps.Keys(f)) {
		header := &tar.Header{Name: top + "/" + path, Mode: 0o644, Size: int64(len(f[path])), ModTime: time.Unix(*modified, 0)}
		if strings.HasPrefix(path, "bin/") {
			header.Mode = 0o755
		}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(f[path]); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), zipped.Close())
	return packed.Bytes(), err
}
