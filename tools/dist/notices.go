package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var legalName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)([-_][\w-]+)?(\.txt|\.md)?$`)

// component is a module, or Go itself, with the folders of the packages that are linked.
type component struct {
	root     string
	packages []string
}

// thirdPartyNotices returns the licences and notices of all that a program links.
func thirdPartyNotices(p platform, program string) ([]byte, error) {
	listing, err := p.goCommand("list", "-deps", "-json=Dir,Root,Standard,Module", program)
	if err != nil {
		return nil, err
	}
	components := map[string]component{}
	for decoder := json.NewDecoder(bytes.NewReader(listing)); decoder.More(); {
		var listed struct {
			Dir, Root string
			Standard  bool
			Module    struct {
				Path, Version, Dir string
				Main               bool
			}
		}
		if err := decoder.Decode(&listed); err != nil {
			return nil, err
		}
		if module := listed.Module; listed.Standard {
			components["Go"] = component{listed.Root, []string{listed.Root}}
		} else if name := module.Path + " " + module.Version; !module.Main {
			components[name] = component{module.Dir, append(components[name].packages, listed.Dir)}
		}
	}
	return describe(components)
}

func describe(components map[string]component) ([]byte, error) {
	text := []byte("This program includes the following software, each under its own terms.\n")
	for _, name := range slices.Sorted(maps.Keys(components)) {
		c := components[name]
		files, err := c.legalFiles()
		if err != nil {
			return nil, err
		}
		if len(files) == 0 {
			return nil, fmt.Errorf("%s has no licence in %s", name, c.root)
		}
		for _, file := range files {
			content, err := os.ReadFile(filepath.Join(c.root, file))
			if err != nil {
				return nil, err
			}
			text = fmt.Appendf(text, "\n%s\n%s: %s\n\n%s", strings.Repeat("=", 80), name, filepath.ToSlash(file), content)
		}
	}
	return text, nil
}

// legalFiles looks in each package's folder and those above it, since a package may have terms of its own.
func (c component) legalFiles() (files []string, err error) {
	folders := map[string]bool{}
	for _, dir := range c.packages {
		if dir, err = filepath.Rel(c.root, dir); err != nil {
			return nil, err
		}
		for ; !folders[dir]; dir = filepath.Dir(dir) {
			folders[dir] = true
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(folders)) {
		listed, err := os.ReadDir(filepath.Join(c.root, dir))
		if err != nil {
			return nil, err
		}
		for _, file := range listed {
			if !file.IsDir() && legalName.MatchString(file.Name()) {
				files = append(files, filepath.Join(dir, file.Name()))
			}
		}
	}
	return files, nil
}
