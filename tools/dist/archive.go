package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"os"
	"time"
)

// entry is a file of an archive. It has no owner or time, so that equal files give equal archives.
type entry struct {
	name    string
	mode    fs.FileMode
	content []byte // of a link, its target
}

// collect reads some files and folders of dir.
func collect(dir string, paths ...string) (entries []entry, err error) {
	files := os.DirFS(dir)
	for _, path := range paths {
		err = errors.Join(err, fs.WalkDir(files, path, func(name string, file fs.DirEntry, err error) error {
			if err != nil || file.IsDir() {
				return err
			}
			e, err := readEntry(files, name)
			entries = append(entries, e)
			return err
		}))
	}
	return entries, err
}

func readEntry(files fs.FS, name string) (entry, error) {
	info, err := fs.Lstat(files, name)
	if err != nil {
		return entry{}, err
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := fs.ReadLink(files, name)
		return entry{name, fs.ModeSymlink | 0o777, []byte(target)}, err
	}
	content, err := fs.ReadFile(files, name)
	if info.Mode()&0o100 != 0 {
		return entry{name, 0o755, content}, err
	}
	return entry{name, 0o644, content}, err
}

func packTar(entries []entry, date time.Time) ([]byte, error) {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	for _, e := range entries {
		header := &tar.Header{Name: e.name, Mode: int64(e.mode.Perm()), ModTime: date}
		if e.mode&fs.ModeSymlink != 0 {
			header.Typeflag, header.Linkname, e.content = tar.TypeSymlink, string(e.content), nil
		}
		header.Size = int64(len(e.content))
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(e.content); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), compressed.Close())
	return packed.Bytes(), err
}

func packZip(entries []entry, date time.Time) ([]byte, error) {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, e := range entries {
		header := &zip.FileHeader{Name: e.name, Method: zip.Deflate, Modified: date}
		header.SetMode(e.mode)
		file, err := archive.CreateHeader(header)
		if err != nil {
			return nil, err
		}
		if _, err := file.Write(e.content); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return packed.Bytes(), err
}
