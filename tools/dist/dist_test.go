package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"testing"
	"testing/fstest"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func folder(t *testing.T, files fstest.MapFS) string {
	dir := t.TempDir()
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestArchivesKeepModesAndLinks(t *testing.T) {
	entries := must(collect(folder(t, fstest.MapFS{
		"bin/run": {Data: []byte("code"), Mode: 0o700},
		"link":    {Data: []byte("bin/run"), Mode: fs.ModeSymlink},
		"text":    {Data: []byte("words"), Mode: 0o600},
	}), "."))
	date := time.Unix(1e9, 0)

	listing := ""
	reader := tar.NewReader(must(gzip.NewReader(bytes.NewReader(must(packTar(entries, date))))))
	for header, err := reader.Next(); err == nil; header, err = reader.Next() {
		listing += fmt.Sprintf("%s %o %s%s;", header.Name, header.Mode, header.Linkname, must(io.ReadAll(reader)))
	}
	if want := "bin/run 755 code;link 777 bin/run;text 644 words;"; listing != want {
		t.Errorf("the tar file holds %q, want %q", listing, want)
	}
	zipped := must(packZip(entries, date))
	if got := must(fs.ReadFile(must(zip.NewReader(bytes.NewReader(zipped), int64(len(zipped)))), "bin/run")); string(got) != "code" {
		t.Errorf("the zip file's program is %q", got)
	}
}

func TestNoticesCoverWhatIsLinked(t *testing.T) {
	root := folder(t, fstest.MapFS{
		"LICENSE": {Data: []byte("outer terms")}, "a/NOTICE.txt": {Data: []byte("inner terms")},
		"a/b/license.go": {Data: []byte("source")}, "unused/LICENSE": {Data: []byte("other terms")},
	})
	text := string(must(describe(map[string]component{"m v1": {root, []string{root + "/a/b"}}})))
	for part, want := range map[string]bool{"outer terms": true, "inner terms": true, "source": false, "other terms": false} {
		if strings.Contains(text, part) != want {
			t.Errorf("%q should be in the notices: %t\n%s", part, want, text)
		}
	}
	if _, err := describe(map[string]component{"bare v1": {root + "/a/b", []string{root + "/a/b"}}}); err == nil {
		t.Error("a module with no licence was accepted")
	}
}
