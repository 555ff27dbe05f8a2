// Package tftest lets tests consult real TensorFlow, where RUNNEL_TF_PYTHON names a Python that has it.
package tftest

import (
	"bytes"
	"os"
	"os/exec"
	"testing"
)

// Run runs a Python script and returns what it prints. Without TensorFlow it skips the test.
func Run(t *testing.T, script string, args ...string) []byte {
	t.Helper()
	python := os.Getenv("RUNNEL_TF_PYTHON")
	if python == "" {
		t.Skip("RUNNEL_TF_PYTHON is not set")
	}
	var complaints bytes.Buffer
	command := exec.CommandContext(t.Context(), python, append([]string{script}, args...)...)
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, &complaints)
	}
	return output
}
