package main

func Example() {
	main()
	// Output:
	// slope along x: -215.6000
	// step 1: [-1.1753 1.3807]
	// step 2: [0.7631 -3.1750]
	// step 3: [0.7634 0.5828]
	// step 4: [1.0000 0.9440]
	// step 5: [1.0000 1.0000]
	// step 6: [1.0000 1.0000]
}
