package dev.fusion.spark

import scala.util.Random

package object proof extends Backports {
  implicit final class RandomBackports(random: Random) {
    def between(least: Int, end: Int): Int = least + random.nextInt(end - least)

    def between(least: Long, end: Long): Long = random.self.nextLong(least, end)
  }
}
