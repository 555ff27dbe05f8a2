package opdef

// Weight is how many nodes this one counts as against the nodes limit.
// Its number of inputs and outputs is only a number in the file, so one with many counts as several.
func (n *Node) Weight() int {
	const tensorsPerNode = 8
	return 1 + (len(n.InTypes)+len(n.OutTypes))/tensorsPerNode
}
