package main

import (
	"log"
	"os"
)

func Example() {
	if err := os.Chdir("../.."); err != nil {
		log.Fatal(err)
	}
	main()
	// Output: [16.5] <nil>
}
