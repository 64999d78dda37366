package io.weft.spark.net;

import java.security.GeneralSecurityException;
import java.security.SecureRandom;
import javax.crypto.Cipher;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;
import org.apache.spark.SecurityManager;
import org.jspecify.annotations.Nullable;

/**
 * AES/CTR under the key of {@code spark.io.encryption.enabled}, for pieces that stand alone: each
 * has a random IV before it. Spark's own streams would set up a generator and a cipher for each.
 */
public final class IoCipher {
  /** Changes nothing, and needs no IV. */
  public static final IoCipher NONE = new IoCipher(null);

  public static final int LONGEST_IV = 16;

  private static final ThreadLocal<Cipher> CIPHERS = ThreadLocal.withInitial(IoCipher::newCipher);

  private final @Nullable SecretKeySpec key;

  private IoCipher(@Nullable SecretKeySpec key) {
    this.key = key;
  }

  public static IoCipher of(SecurityManager security) {
    scala.Option<byte[]> key = security.getIOEncryptionKey();
    return key.isDefined() ? withKey(key.get()) : NONE;
  }

  public static IoCipher withKey(byte[] key) {
    return new IoCipher(new SecretKeySpec(key, "AES"));
  }

  public int ivLength() {
    return key == null ? 0 : LONGEST_IV;
  }

  /** Puts an IV at {@code start}, and encrypts the {@code length} bytes after it in place. */
  public void encrypt(byte[] bytes, int start, int length) {
    if (key != null) {
      byte[] iv = new byte[LONGEST_IV];
      Ivs.SOURCE.nextBytes(iv);
      System.arraycopy(iv, 0, bytes, start, iv.length);
      flip(bytes, start, length);
    }
  }

  /** Undoes {@link #encrypt}. */
  public void decrypt(byte[] bytes, int start, int length) {
    if (key != null) {
      flip(bytes, start, length);
    }
  }

  /** In counter mode, both directions are the same. */
  private void flip(byte[] bytes, int start, int length) {
    try {
      Cipher cipher = CIPHERS.get();
      cipher.init(Cipher.ENCRYPT_MODE, key, new IvParameterSpec(bytes, start, LONGEST_IV));
      cipher.doFinal(bytes, start + LONGEST_IV, length, bytes, start + LONGEST_IV);
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("cannot use Spark's I/O encryption key", e);
    }
  }

  private static Cipher newCipher() {
    try {
      return Cipher.getInstance("AES/CTR/NoPadding");
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("this JVM has no AES/CTR", e);
    }
  }

  /** Starts the security providers on first use. */
  private static final class Ivs {
    static final SecureRandom SOURCE = new SecureRandom();
  }
}
