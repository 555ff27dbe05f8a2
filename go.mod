module github.com/runnel-ml/runnel

go 1.26.0

require golang.org/x/sys v0.51.0 // indirect
