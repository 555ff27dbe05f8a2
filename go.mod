module github.com/runnel-ml/runnel

go 1.26
