const ck_tensor x = ZEROS(CK_F16, 2, 8), y = ZEROS(CK_F16, 2, 8), result = ZEROS(CK_F16, 2, 8);
