package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var licenceName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)([-._][a-z0-9.]+)?$`)

// addLicences adds the licences of Go and of every package that the platform's binary links, under MODULE@VERSION.
func (f files) addLicences(platform string) error {
	toolchain, err := goFor(platform, "env", "GOVERSION", "GOROOT")
	if err != nil {
		return err
	}
	name, root, _ := strings.Cut(toolchain, "\n")
	if err := f.addLicencesOf(name, root, root); err != nil {
		return err
	}
	const format = "{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}}\t{{.Dir}}\t{{$.Dir}}{{end}}{{end}}"
	packages, err := goFor(platform, "list", "-deps", "-f", format, mainPackage)
	if err != nil {
		return err
	}
	for line := range strings.SplitSeq(packages, "\n") {
		fields := strings.Split(line, "\t")
		if err := f.addLicencesOf(fields[0], fields[1], fields[2]); err != nil {
			return err
		}
	}
	return nil
}

// addLicencesOf looks in a package's folder and those above it, since a module may hold code under other terms.
func (f files) addLicencesOf(module, root, pkg string) error {
	found := false
	for dir := pkg; strings.HasPrefix(dir, root); dir = filepath.Dir(dir) {
		entries, err := os.ReadDir(dir)
		for _, entry := range entries {
			if name := entry.Name(); err == nil && licenceName.MatchString(name) && filepath.Ext(name) != ".go" && !entry.IsDir() {
				found = true
				f[filepath.Join("share/doc/shuffled/licences", module, dir[len(root):], name)], err = os.ReadFile(filepath.Join(dir, name))
			}
		}
		if err != nil {
			return err
		}
	}
	if !found {
		return fmt.Errorf("%s has no licence in %s", module, root)
	}
	return nil
}
