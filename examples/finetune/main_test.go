package main

import (
	"testing"
)

func TestAdaptsTheModelToDarkDigits(t *testing.T) {
	const original = "../../testdata/digits"
	tuned := t.TempDir()
	if err := run(t.Context(), original, tuned, t.Output()); err != nil {
		t.Fatal(err)
	}
	_, test, err := darkDigits()
	if err != nil {
		t.Fatal(err)
	}
	if before, err := test.Judge(t.Context(), original); err != nil || before > 0.6 {
		t.Errorf("the original's accuracy is %v: %v", before, err)
	}
	if after, err := test.Judge(t.Context(), tuned); err != nil || after < 0.9 {
		t.Errorf("the fine-tuned model's accuracy is %v: %v", after, err)
	}
}
