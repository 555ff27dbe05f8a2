// Dist writes the archives of a release, with their checksums. "make dist" runs it.
package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"
)

// companions go with the command line: its licence, its manual, and the files of the README's example.
var companions = []string{
	"LICENSE", "NOTICE", "README.md", "docs",
	"testdata/README.md", "testdata/digits", "testdata/digit.png", "testdata/digit_labels.txt",
}

const noticesName = "THIRD_PARTY_NOTICES"

var validVersion = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z.+-]*$`)

func main() {
	log.SetFlags(0)
	log.SetPrefix("dist: ")
	version := flag.String("version", "", "the release's version, such as 1.2.3")
	library := flag.String("library", "", "the `folder` in which the C library is installed")
	out := flag.String("out", "dist", "the `folder` to write to")
	date := flag.Int64("date", 0, "the time of every file, in `seconds` since 1970")
	flag.Parse()
	r := release{version: *version, dir: *out, date: time.Unix(*date, 0).UTC()}
	if err := r.write(flag.Args(), *library); err != nil {
		log.Fatal(err)
	}
}

type release struct {
	version, dir string
	date         time.Time
	checksums    []byte
}

// platform is where a program runs.
type platform struct {
	os, arch string
	cgo      bool
}

// goCommand runs the go command for the platform, and returns what it prints.
func (p platform) goCommand(args ...string) ([]byte, error) {
	command := exec.Command("go", args...)
	command.Env, command.Stderr = append(os.Environ(), "GOOS="+p.os, "GOARCH="+p.arch, "CGO_ENABLED=0"), os.Stderr
	if p.cgo {
		command.Env = append(command.Env, "CGO_ENABLED=1")
	}
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s for %s/%s: %w", args[0], p.os, p.arch, err)
	}
	return output, nil
}

func (r *release) write(platforms []string, library string) error {
	if !validVersion.MatchString(r.version) {
		return fmt.Errorf("the version %q must be made of letters, digits, dots, pluses and hyphens", r.version)
	}
	if err := os.MkdirAll(r.dir, 0o755); err != nil {
		return err
	}
	for _, name := range platforms {
		goos, goarch, found := strings.Cut(name, "/")
		if !found {
			return fmt.Errorf("%q is not a platform, such as linux/amd64", name)
		}
		if err := r.commandLine(platform{os: goos, arch: goarch}); err != nil {
			return err
		}
	}
	if library != "" {
		if err := r.library(library); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(r.dir, "SHA256SUMS"), r.checksums, 0o644)
}

func (r *release) commandLine(p platform) error {
	const source = "./cmd/runnel"
	built, err := os.MkdirTemp("", "runnel-dist")
	if err != nil {
		return err
	}
	defer os.RemoveAll(built)
	if _, err := p.goCommand("build", "-trimpath", "-ldflags=-s -w -X main.release="+r.version, "-o", built, source); err != nil {
		return err
	}
	program, err := collect(built, ".")
	if err != nil {
		return err
	}
	others, err := collect(".", companions...)
	if err != nil {
		return err
	}
	notices, err := thirdPartyNotices(p, source)
	if err != nil {
		return err
	}
	return r.archive("runnel", p, append(append(program, others...), entry{noticesName, 0o644, notices}))
}

// library packs an installed tree, so that it can be unpacked into any prefix.
func (r *release) library(installed string) error {
	p := platform{runtime.GOOS, runtime.GOARCH, true}
	entries, err := collect(installed, ".")
	if err != nil {
		return err
	}
	papers, err := collect(".", "LICENSE", "NOTICE")
	if err != nil {
		return err
	}
	notices, err := thirdPartyNotices(p, "./cmd/libtensorflow")
	if err != nil {
		return err
	}
	for _, paper := range append(papers, entry{noticesName, 0o644, notices}) {
		paper.name = "share/doc/runnel/" + paper.name
		entries = append(entries, paper)
	}
	return r.archive("libtensorflow", p, entries)
}

func (r *release) archive(product string, p platform, entries []entry) error {
	pack, extension := packTar, ".tar.gz"
	if p.os == "windows" {
		pack, extension = packZip, ".zip"
	}
	content, err := pack(entries, r.date)
	if err != nil {
		return err
	}
	name := strings.Join([]string{product, r.version, p.os, p.arch}, "_") + extension
	r.checksums = fmt.Appendf(r.checksums, "%x  %s\n", sha256.Sum256(content), name)
	log.Printf("%s, %.1f MB", name, float64(len(content))/1e6)
	return os.WriteFile(filepath.Join(r.dir, name), content, 0o644)
}
