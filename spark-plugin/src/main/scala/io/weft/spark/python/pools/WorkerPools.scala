package io.weft.spark.python.pools

import scala.collection.mutable

/** Divides each of Spark's pools of Python workers by a setup, which the calling thread decides. */
abstract class WorkerPools[S, P] {
  def forNewWorker(): S

  /** For one that is given back or killed. */
  def ofOwnWorker(): S

  /** Before the pool has started a process. */
  def prepare(pool: P, setup: S): P

  /** Stands in for Spark's map, whose class javac cannot extend. Spark calls it under a lock. */
  final def newMap(): AnyRef = new mutable.HashMap[Any, P] {
    override def getOrElseUpdate(key: Any, stock: => P): P = {
      val setup = forNewWorker()
      super.get((key, setup)).getOrElse {
        val pool = prepare(stock, setup)
        update((key, setup), pool)
        pool
      }
    }

    override def get(key: Any): Option[P] = super.get((key, ofOwnWorker()))
  }
}
