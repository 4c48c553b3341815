package main

import (
	"archive/zip"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/BurntSushi/toml"
)

// wheelPlatforms gives each platform's tags. The Linux binary is static, so it suits any C library. Go 1.26 needs macOS 12.
var wheelPlatforms = map[string]string{
	"linux/amd64":  "manylinux2014_x86_64.manylinux_2_17_x86_64.musllinux_1_1_x86_64",
	"linux/arm64":  "manylinux2014_aarch64.manylinux_2_17_aarch64.musllinux_1_1_aarch64",
	"darwin/amd64": "macosx_12_0_x86_64",
	"darwin/arm64": "macosx_12_0_arm64",
}

// wheel returns the name and bytes of a platform's wheel. It holds the Python package of the source tree, and the archive's
// files, which pip installs under the environment's prefix.
func (f files) wheel(source fs.FS, version, platform string) (name string, packed []byte, err error) {
	tags, ok := wheelPlatforms[platform]
	if !ok {
		return "", nil, errors.New("there are wheels only for Linux and macOS, on amd64 and arm64")
	}
	version = pythonVersion(version)
	stem := "shuffled-" + version
	content, info := files{}, stem+".dist-info/"
	for name, data := range f {
		if program, ok := strings.CutPrefix(name, "bin/"); ok {
			content[stem+".data/scripts/"+program] = data
		} else {
			content[stem+".data/data/"+name] = data
		}
	}
	content[info+"WHEEL"] = []byte("Wheel-Version: 1.0\nGenerator: shuffled\nRoot-Is-Purelib: false\n")
	for tag := range strings.SplitSeq(tags, ".") {
		content[info+"WHEEL"] = fmt.Appendf(content[info+"WHEEL"], "Tag: py3-none-%s\n", tag)
	}
	content[info+"METADATA"], err = metadata(source, version)
	if err := errors.Join(err, content.addPythonPackage(source)); err != nil {
		return "", nil, err
	}
	packed, err = content.zip(info + "RECORD")
	return stem + "-py3-none-" + tags + ".whl", packed, err
}

var (
	release     = regexp.MustCompile(`^v?(\d+(?:\.\d+)*)(?:-(\d+)-(g.*))?$`)
	punctuation = regexp.MustCompile(`[^a-z0-9]+`)
)

// pythonVersion turns what `git describe` prints into a version that pip accepts: v1.2-3-gabc becomes 1.2.post3+gabc. A name
// that starts with no release number, such as a bare commit, becomes 0+NAME.
func pythonVersion(described string) string {
	public, local := "0", described
	if parts := release.FindStringSubmatch(described); parts != nil && strings.Contains(parts[1], ".") {
		if public, local = parts[1], parts[3]; cmp.Or(parts[2], "0") != "0" {
			public += ".post" + parts[2]
		}
	}
	local = strings.Trim(punctuation.ReplaceAllString(strings.ToLower(local), "."), ".")
	return strings.TrimSuffix(public+"+"+local, "+")
}

// metadata writes the project table of pyproject.toml as a wheel's METADATA file.
func metadata(source fs.FS, version string) ([]byte, error) {
	var file struct {
		Project struct {
			Name, Description     string
			Dynamic, Dependencies []string
			Python                string              `toml:"requires-python"`
			Extras                map[string][]string `toml:"optional-dependencies"`
		}
	}
	text, err := fs.ReadFile(source, "pyproject.toml")
	if err != nil {
		return nil, err
	}
	found, err := toml.Decode(string(text), &file)
	if err != nil {
		return nil, fmt.Errorf("pyproject.toml: %w", err)
	}
	for _, key := range found.Undecoded() {
		if key[0] == "project" {
			return nil, fmt.Errorf("pyproject.toml has %s, which the wheel's metadata would lack", key)
		}
	}
	project := file.Project
	text = fmt.Appendf(nil, "Metadata-Version: 2.1\nName: %s\nVersion: %s\nSummary: %s\nRequires-Python: %s\n",
		project.Name, version, project.Description, project.Python)
	for _, requirement := range project.Dependencies {
		text = fmt.Appendf(text, "Requires-Dist: %s\n", requirement)
	}
	for _, extra := range slices.Sorted(maps.Keys(project.Extras)) {
		text = fmt.Appendf(text, "Provides-Extra: %s\n", extra)
		for _, requirement := range project.Extras[extra] {
			text = fmt.Appendf(text, "Requires-Dist: %s; extra == %q\n", requirement, extra)
		}
	}
	return text, nil
}

func (f files) addPythonPackage(source fs.FS) error {
	return fs.WalkDir(source, "python/shuffled", func(name string, _ fs.DirEntry, err error) error {
		if err == nil && slices.Contains([]string{".py", ".pyi", ".typed"}, path.Ext(name)) {
			f[strings.TrimPrefix(name, "python/")], err = fs.ReadFile(source, name)
		}
		return err
	})
}

// zip packs the files, and then a file named record that lists their checksums and sizes.
func (f files) zip(record string) ([]byte, error) {
	var packed, listed bytes.Buffer
	names := slices.Sorted(maps.Keys(f))
	var rows [][]string
	for _, name := range names {
		sum := sha256.Sum256(f[name])
		rows = append(rows, []string{name, "sha256=" + base64.RawURLEncoding.EncodeToString(sum[:]), strconv.Itoa(len(f[name]))})
	}
	if err := csv.NewWriter(&listed).WriteAll(append(rows, []string{record, "", ""})); err != nil {
		return nil, err
	}
	f[record] = listed.Bytes()
	archive := zip.NewWriter(&packed)
	for _, name := range append(names, record) {
		header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Unix(*modified, 0).UTC()}
		if header.SetMode(0o644); strings.Contains(name, ".data/scripts/") {
			header.SetMode(0o755)
		}
		file, err := archive.CreateHeader(header)
		if err == nil {
			_, err = file.Write(f[name])
		}
		if err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return packed.Bytes(), err
}
