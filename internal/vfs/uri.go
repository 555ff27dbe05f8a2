package vfs

import (
	"path"
	"path/filepath"
	"strings"
)

const (
	schemeMark  = "://"
	localScheme = "file"
)

func validScheme(scheme string) bool {
	for i, r := range scheme {
		letter := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
		if !letter && (i == 0 || !strings.ContainsRune("0123456789.+-", r)) {
			return false
		}
	}
	return scheme != ""
}

// ParseURI takes scheme://host/path apart. Any other name is all path. Nothing is unescaped.
func ParseURI(name string) (scheme, host, rest string) {
	scheme, rest, found := strings.Cut(name, schemeMark)
	if !found || !validScheme(scheme) || filepath.VolumeName(name) != "" {
		return "", "", name
	}
	if i := strings.IndexByte(rest, '/'); i >= 0 {
		return scheme, rest[:i], rest[i:]
	}
	return scheme, rest, ""
}

// cutScheme splits a name after its "scheme://", if it has one.
func cutScheme(name string) (prefix, rest string) {
	scheme, _, _ := ParseURI(name)
	if scheme == "" {
		return "", name
	}
	return name[:len(scheme)+len(schemeMark)], name[len(scheme)+len(schemeMark):]
}

// LocalPath returns the path of a name on the local file system, which is a plain path or a file:// URI.
func LocalPath(name string) (local string, isLocal bool) {
	scheme, _, rest := ParseURI(name)
	if scheme == localScheme && rest != "" && filepath.VolumeName(rest[1:]) != "" {
		return rest[1:], true // file:///C:/models
	}
	return rest, scheme == "" || scheme == localScheme
}

// cleanURI resolves dots, and drops doubled and final slashes. The host is not a folder that ".." can leave.
func cleanURI(name string) string {
	scheme, host, rest := ParseURI(name)
	return scheme + schemeMark + host + strings.TrimSuffix(path.Clean("/"+rest), "/")
}

// Abs returns a name that means the same wherever the process's working folder is.
func Abs(name string) (string, error) {
	if local, isLocal := LocalPath(name); isLocal {
		return filepath.Abs(local)
	}
	return name, nil
}
