package dev.fusion

package object spark extends spark.Backports

package spark {
  package object execution extends Backports

  package object iceberg extends Backports

  package object planning extends Backports

  package object substrait extends Backports

  package object verify extends Backports

  package object writing extends Backports
}
