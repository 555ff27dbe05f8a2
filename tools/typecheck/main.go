// Command typecheck checks packages for other platforms, in a fraction of the time that compiling them takes.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"strings"

	"golang.org/x/tools/go/packages"
)

func main() {
	platforms := flag.String("platforms", "", "a list such as 'linux/arm64 wasip1/wasm'")
	flag.Parse()
	if *platforms == "" || flag.NArg() == 0 {
		log.Fatal("usage: typecheck -platforms 'OS/ARCH...' PACKAGE...")
	}
	for platform := range strings.FieldsSeq(*platforms) {
		if err := check(platform, flag.Args()); err != nil {
			log.Fatalf("%s: %v", platform, err)
		}
	}
}

func check(platform string, patterns []string) error {
	goos, goarch, _ := strings.Cut(platform, "/")
	loaded, err := packages.Load(&packages.Config{
		// Asking for every dependency's syntax is what keeps the loader from compiling them.
		Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedSyntax | packages.NeedTypes | packages.NeedTypesSizes,
		// GOFLAGS may name a build mode that the platform lacks.
		Env: append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=-buildvcs=false", "GOOS="+goos, "GOARCH="+goarch),
	}, patterns...)
	if err != nil {
		return err
	}
	if count := packages.PrintErrors(loaded); count > 0 {
		return fmt.Errorf("%d errors", count)
	}
	return nil
}
