package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const repository = "../.."

func readPage(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(repository, path))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r", "")
}

// manual returns the text of each page, by its path in the repository.
func manual(t *testing.T) map[string]string {
	t.Helper()
	docs, err := filepath.Glob(filepath.Join(repository, "docs", "*.md"))
	if err != nil || len(docs) == 0 {
		t.Fatal("there are no docs:", err)
	}
	pages := map[string]string{}
	for _, path := range append(docs, repository+"/README.md", repository+"/testdata/README.md") {
		path = filepath.ToSlash(path)[len(repository)+1:]
		pages[path] = readPage(t, path)
	}
	return pages
}

// captures returns the first group of every match.
func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func prose(page string) string { return regexp.MustCompile("(?s)```.*?```").ReplaceAllString(page, "") }

// anchors names a page's headings as GitHub does.
func anchors(page string) []string {
	headings, punctuation := captures(`(?m)^#+ (.*)`, prose(page)), regexp.MustCompile(`[^\w -]`)
	for i, heading := range headings {
		headings[i] = strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	}
	return headings
}

func TestManualLinksResolve(t *testing.T) {
	pages := manual(t)
	for path, page := range pages {
		if path != "README.md" && !strings.Contains(pages["README.md"], "]("+path) {
			t.Errorf("the README does not link to %s", path)
		}
		outsideCode := regexp.MustCompile("`[^`\n]*`").ReplaceAllString(prose(page), "")
		for _, link := range captures(`\]\(([^):]+)\)`, outsideCode) {
			file, anchor, _ := strings.Cut(link, "#")
			target := path
			if file != "" {
				target = filepath.ToSlash(filepath.Join(filepath.Dir(path), file))
			}
			if _, err := os.Stat(filepath.Join(repository, target)); err != nil {
				t.Errorf("%s links to %s: %v", path, link, err)
			} else if anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				t.Errorf("%s links to %s, which has no such heading", path, link)
			}
		}
	}
}

func TestReadmeFirstCommand(t *testing.T) {
	readme := readPage(t, "README.md")
	commands := captures(`go run \./cmd/runnel (.*)`, readme)
	if len(commands) == 0 {
		t.Fatal("the README has no command")
	}
	wantAll(t, readPage(t, "scripts/check_install.sh"), commands[0])
	t.Chdir(repository)
	stdout := succeed(t, strings.Fields(commands[0])...)
	wantAll(t, stdout, "\n  7  seven")
	wantAll(t, readme, stdout)
}

func TestReadmeProgramIsTheOneThatIsRun(t *testing.T) {
	const path = "examples/hello/main.go"
	_, program, _ := strings.Cut(readPage(t, path), "\n") // without the package's comment
	wantAll(t, readPage(t, "README.md"), "```go\n"+program+"```")
	wantAll(t, readPage(t, "scripts/check_install.sh"), path)
}

func TestManualCommandsOnTheSampleModels(t *testing.T) {
	var commands []string
	for _, page := range manual(t) {
		commands = append(commands, captures(`(?m)^(?:\./)?runnel ((?:run|inspect|bench) testdata/[^|#\n]*)`, page)...)
	}
	dir := t.TempDir() // some write files
	if err := os.CopyFS(filepath.Join(dir, "testdata"), os.DirFS(filepath.Join(repository, "testdata"))); err != nil || len(commands) == 0 {
		t.Fatal(len(commands), "commands:", err)
	}
	t.Chdir(dir)
	for _, command := range commands {
		if strings.HasPrefix(command, "bench") {
			command += " --duration 1ms"
		}
		succeed(t, strings.Fields(strings.ReplaceAll(command, "'", ""))...)
	}
}

func TestManualHasEveryFlagAndNoOther(t *testing.T) {
	flags := func(text string) []string {
		return slices.Compact(slices.Sorted(slices.Values(captures(`(--[a-z][a-z-]*)`, text))))
	}
	help := succeed(t, "run", "--help") + succeed(t, "inspect", "--help") + succeed(t, "bench", "--help")
	if got, want := flags(readPage(t, "docs/cli.md")), flags(help); !slices.Equal(got, want) {
		t.Errorf("docs/cli.md has\n%s\nbut the commands have\n%s", got, want)
	}
}
